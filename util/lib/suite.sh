# shellcheck shell=bash
# Chooses the test parts, runs them side by side, and sums their results.
#
# To add a part, add a file to test/parts. Its second line describes it, and these may follow:
#   # packages: NAME...   Debian packages that it needs beyond those for a build
#   # seconds: N          roughly its time; long parts start first
#   # default: no         it runs only when named
# The rest calls need_* (parts.sh), then check (runner.sh).

. util/lib/setup.sh

all_parts() {
	basename -s .sh test/parts/*.sh
}

part_description() {
	sed -n '2s/^# //p' "test/parts/$1.sh"
}

# part_field PART FIELD
part_field() {
	sed -n "s/^# $2: //p" "test/parts/$1.sh"
}

default_parts() {
	local part
	for part in $(all_parts); do
		[[ $(part_field "$part" default) == no ]] || echo "$part"
	done
}

longest_first() {
	local part
	for part; do
		echo "$part $(part_field "$part" seconds)"
	done | sort -k2,2nr -k1,1 -u | cut -d ' ' -f 1
}

packages_of() {
	local part
	for part; do
		part_field "$part" packages
	done | tr ' ' '\n' | sort -u
}

# summarise RESULTS: fails if a test did.
summarise() {
	awk -v elapsed="$SECONDS" '
		{ total[$1] += $2; name = $0; sub(/^[a-z]+ [0-9]+ /, "", name) }
		$1 == "seconds" { times = times sprintf("%6d s  %s\n", $2, name) }
		$1 == "failed" { failures = failures "Failed: " name "\n" }
		END {
			printf "\n%s%6d s  in all, with set-up\n\n%s", times, elapsed, failures
			printf "%d passed, %d failed", total["passed"], total["failed"]
			print total["skipped"] ? ", " total["skipped"] " skipped" : ""
			exit total["failed"] > 0
		}' "$1"
}

# run_parts PART...
run_parts() {
	local packages
	mapfile -t packages < <(packages_of "$@")
	install_packages check libseccomp-dev iproute2 procps libfabric-bin "${packages[@]}"
	generate_configure

	run_state=$(mktemp -d "$build_root/run.XXXXXX")
	trap 'rm -rf "$run_state"' EXIT
	# Two at a time: one builds or downloads while the other's tests wait.
	longest_first "$@" | xargs -P 2 -n 1 test/run_part "$run_state" ||
		echo "failed 1 a part ended early" >>"$run_state/results"
	summarise "$run_state/results"
}

# shellcheck shell=bash
# The test runner. A part is a file in test/parts that states its needs and then calls check.

log_root=$PWD/build/logs
seconds_per_check=300
passed=0 failed=0 skipped=0
failures=()
# Why the checks that follow cannot run: something is absent, or a set-up step has failed.
absent='' broken=''
declare -A step_status=()
running=''

# stop_running: ends the current check's process group, giving launchers time to end their jobs.
stop_running() {
	[[ $running ]] || return 0
	if kill -TERM -- "-$running" 2>/dev/null; then
		timeout 10 pidwait --pgroup "$running" || kill -KILL -- "-$running" 2>/dev/null || true
	fi
	running=''
}

# run_logged LOG COMMAND...: runs a command or function with an empty folder in $scratch, and sets
# $status. Never call this in a condition: bash would then ignore errors inside COMMAND.
run_logged() {
	local log=$1
	shift
	scratch=${log%.log}.files
	mkdir -p "$scratch"

	set -m
	(
		set -E
		trap 'echo "${BASH_SOURCE[0]}:$LINENO: status $? from: $BASH_COMMAND" >&2' ERR
		"$@"
	) >"$log" 2>&1 </dev/null &
	running=$!
	set +m

	local leader=$running
	timeout --foreground "$seconds_per_check" tail -s 0.05 --pid "$leader" -f /dev/null ||
		echo "Timed out after $seconds_per_check s" >>"$log"
	stop_running
	status=0
	wait "$leader" || status=$?
	((status != 0)) || rm -rf "$scratch"
}

# tally LOG: the tests that passed and failed, from Check's closing lines or ones like our own.
tally() {
	awk -F '[^0-9]+' '
		/^[0-9]+%: Checks: / { seen = 1; good += $2 - $3 - $4; bad += $3 + $4 }
		/^[0-9]+ passed, [0-9]+ failed$/ { seen = 1; good += $1; bad += $2 }
		END { if (seen) print good, bad }' "$1"
}

show() {
	printf '%-5s %s: %s (%s)\n' "$1" "$part" "$2" "$3"
}

record_failure() {
	show FAIL "$1" "$2"
	failed=$((failed + ${3:-1}))
	failures+=("$part: $1")
}

record_skip() {
	if [[ ${CI:-} == true ]]; then
		record_failure "$1" "$2, and CI allows no skips"
	else
		show skip "$1" "$2"
		skipped=$((skipped + 1))
	fi
}

# check NAME COMMAND...: one test, or as many as the command's closing line counts.
check() {
	local name=$1 log=$log_root/$part/${1//[^[:alnum:].]/_}.log started=$SECONDS good bad
	shift
	status=1
	if [[ $broken ]]; then
		record_failure "$name" "not run: $broken"
		return
	elif [[ $absent ]]; then
		record_skip "$name" "$absent"
		return
	fi

	run_logged "$log" "$@"
	read -r good bad <<<"$(tally "$log")"
	good=${good:-$((status == 0))} bad=${bad:-0}
	passed=$((passed + good))
	if ((status == 0 && good > 0 && bad == 0)); then
		show ok "$name" "$good passed, $((SECONDS - started)) s"
	elif ((status == 77 && bad == 0)); then
		record_skip "$name" "see ${log#"$PWD/"}"
	else
		record_failure "$name" "status $status, see ${log#"$PWD/"}" $((bad ? bad : 1))
		tail -n 40 "$log" | sed 's/^/    | /'
	fi
}

# need NAME COMMAND...: a check that runs once however many parts ask, and that later checks rely on.
need() {
	[[ $absent$broken ]] && return
	if [[ ! ${step_status[$1]:-} ]]; then
		check "$@"
		step_status[$1]=$status
	fi
	[[ ${step_status[$1]} == 0 ]] || broken="'$1' failed"
}

# group FUNCTION [ARGUMENT...]: calls it, and keeps its unmet needs from the checks that follow.
group() {
	local absent=$absent broken=$broken
	"$@"
}

# run_parts PART...
run_parts() {
	trap stop_running EXIT
	for part; do
		rm -rf "${log_root:?}/$part"
		group source "test/parts/$part.sh"
	done

	echo
	((failed == 0)) || printf 'Failed: %s\n' "${failures[@]}"
	if ((skipped)); then
		echo "$passed passed, $failed failed, $skipped skipped"
	else
		echo "$passed passed, $failed failed"
	fi
	((failed == 0))
}

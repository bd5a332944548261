# shellcheck shell=bash disable=SC2034,SC2154
# Format, clang-tidy, shellcheck, manual pages, and the layers' includes.
# packages: clang-format clang-tidy shellcheck mandoc libopenmpi-dev
# seconds: 80

mapfile -t c_files < <(find examples include prov test util -name '*.[ch]' 2>/dev/null | sort)
mapfile -t scripts < <(grep -rlIE '^(#!.*/(env )?(ba)?sh\b|# shellcheck shell=)' \
	.ci autogen.sh test util | sort)

# A folder of prov/ may include its own headers and those of a lower layer.
check_layers() {
	awk -F '["<>]' '
		BEGIN {
			count = split("base;queue heap rcache;link sched;proto;api", layers, ";")
			for (i = 1; i <= count; i++)
				for (j = split(layers[i], folders, " "); j > 0; j--)
					layer[folders[j]] = i
		}
		function refuse(cause) { print FILENAME ":" FNR ": " cause; bad = 1 }
		FNR == 1 {
			split(FILENAME, path, "/")
			own = path[2]
			if (!(own in layer))
				refuse("this folder has no layer")
		}
		/^[ \t]*#[ \t]*include/ {
			split($2, path, "/")
			other = path[1]
			if ($2 ~ /\.\./ || other == "prov")
				refuse("write the include as \"FOLDER/NAME.h\"")
			else if (other in layer && other != own && layer[other] >= layer[own])
				refuse(own " may not include " $2)
		}
		END { exit bad }' "$@"
}

# mandoc looks for references among the installed pages, so ours are looked for here instead.
check_manuals() {
	mandoc -Tlint -Wwarning "$@"
	diff /dev/null <(mandoc -Tlint "$@" 2>&1 | grep -Ev 'manual not found|outdated mandoc.db')
	sed -En 's|^\.Xr ([a-z_]*weft[a-z_]*) ([1-9]).*|man/\1.\2|p' "$@" | sort -u | xargs ls
}

upward_include_is_caught() {
	cd "$scratch" || return
	mkdir -p prov/link
	echo '#include "proto/peer.h"' >prov/link/link.c
	expect_failure 1 'link may not include proto/peer.h' check_layers prov/link/link.c
}

mapfile -t provider_files < <(printf '%s\n' "${c_files[@]}" | grep ^prov/)

check clang-format clang-format --dry-run --Werror "${c_files[@]}"
check shellcheck shellcheck "${scripts[@]}"
check mandoc check_manuals man/*.[1-9]
check "includes point down" check_layers "${provider_files[@]}"
check "an upward include is caught" upward_include_is_caught

need_build werror
seconds_per_check=900
check clang-tidy make_target tidy --keep-going --output-sync -j "$jobs" C_FILES="${c_files[*]}"

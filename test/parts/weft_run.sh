# shellcheck shell=bash disable=SC2154
# weft_run's environment, messages and exit statuses.
# seconds: 5

# expect_variable NAME VALUE [VARIABLE=VALUE...]: what weft_run makes of that environment.
expect_variable() {
	diff <(env "${@:3}" "$weft_run" printenv "$1") <(echo "$2")
}

overrules_other_choices() {
	expect_variable FI_PROVIDER weft FI_PROVIDER=tcp
	expect_variable OMPI_MCA_pml cm OMPI_MCA_pml=ob1
	expect_variable MPIR_CVAR_CH4_NETMOD ofi MPIR_CVAR_CH4_NETMOD=ucx
	expect_variable SHMEM_OFI_PROVIDER weft SHMEM_OFI_PROVIDER=sockets
}

keeps_provider_path() {
	local own
	own=$(realpath "$build/prov/.libs")
	expect_variable FI_PROVIDER_PATH "$own" FI_PROVIDER_PATH=
	expect_variable FI_PROVIDER_PATH "$own:/one:/t w o" "FI_PROVIDER_PATH=/one:$own/:/t w o"
	expect_variable FI_PROVIDER_PATH "@$own:/one" FI_PROVIDER_PATH=@/one
}

keeps_nolocal() {
	expect_variable MPIR_CVAR_NOLOCAL 1
	expect_variable MPIR_CVAR_NOLOCAL 0 MPIR_CVAR_NOLOCAL=0
	expect_failure 1 '' env MPICH_NO_LOCAL=0 "$weft_run" printenv MPIR_CVAR_NOLOCAL
}

passes_arguments_and_status() {
	diff <("$weft_run" printf '[%s]\n' --help 'a  b' '' '*') <(printf '[%s]\n' --help 'a  b' '' '*')
	expect_failure 42 '' "$weft_run" -- sh -c 'exit 42'
	expect_failure 127 "cannot run $scratch/absent" "$weft_run" "$scratch/absent"
	expect_failure 126 'Permission denied' "$weft_run" "$scratch"
}

explains_usage() {
	"$weft_run" --help | grep '^Usage: weft_run'
	"$weft_run" --version | grep -Ex 'weft_run [0-9]+\.[0-9]+\.[0-9]+'
	expect_failure 125 'no command' "$weft_run"
	expect_failure 125 --frobnicate "$weft_run" --frobnicate true
}

warns_of_a_misspelt_setting() {
	expect_failure 0 'FI_WEFT_LINK has no meaning' env FI_WEFT_LINK=tcp "$weft_run" true
	expect_failure 0 'fi_weft_links has no meaning' env fi_weft_links=tcp "$weft_run" true
	diff /dev/null <(FI_WEFT_LINKS=tcp "$weft_run" true 2>&1)
}

# refuses TEXT [VARIABLE=VALUE...]: an installed weft_run must name the cause, and run nothing.
refuses() {
	expect_failure 125 "$1" env "${@:2}" "$scratch/usr/local/bin/weft_run" touch "$scratch/ran"
	[[ ! -e $scratch/ran ]]
}

names_the_cause() {
	local plugin=$scratch/usr/local/lib/libfabric/libweft-fi.so
	make -C "$build" install DESTDIR="$scratch"
	refuses FI_WEFT_LINKS FI_WEFT_LINKS=pigeon
	refuses FI_WEFT_PORT_RANGE FI_WEFT_PORT_RANGE=9-1

	echo 'void gone(void); void fi_prov_ini(void) { gone(); }' |
		gcc -shared -fPIC -x c -o "$plugin" -
	refuses 'undefined symbol: gone'
	rm "$plugin"
	refuses 'lib/libfabric/libweft-fi.so'
}

need_build werror
weft_run=$build/util/weft_run
check "overrules other providers" overrules_other_choices
check "keeps FI_PROVIDER_PATH" keeps_provider_path
check "keeps MPICH's NOLOCAL" keeps_nolocal
check "passes arguments and status" passes_arguments_and_status
check "explains its usage" explains_usage
check "warns of a misspelt setting" warns_of_a_misspelt_setting
check "names a bad setting or plugin" names_the_cause

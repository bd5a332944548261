# shellcheck shell=bash
# Downloads from Debian without privilege, and without touching the machine's own package lists.

# private_apt TYPE ARCHITECTURE ARGUMENT...: runs apt-get with lists of TYPE (deb or deb-src) that it
# keeps in the current folder. They come from the mirror of this machine's main packages.
private_apt() {
	local apt=(apt-get -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=-
		-o Dir::State::Lists="$PWD/lists" -o Dir::State::Status=/dev/null
		-o Dir::Cache="$PWD/cache" -o APT::Architecture="$2" -o APT::Architectures="$2"
		-o Acquire::Languages=none -o Acquire::Retries=3)
	mkdir -p lists/partial cache
	apt-get indextargets --no-release-info --format "$1 \$(REPO_URI) \$(RELEASE) main" \
		'Identifier: Packages' 'Component: main' |
		grep -E ' (bookworm|(old)*stable) main$' | sed -n 1p >sources.list
	"${apt[@]}" update
	"${apt[@]}" "${@:3}"
}

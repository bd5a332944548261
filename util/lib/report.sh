# shellcheck shell=bash
# Reads the lines that FI_WEFT_REPORT=1 prints. A client that cannot use Weft may finish on another
# transport without a word, so every client test and benchmark calls assert_weft_carried.

# report_values LOG LINK KEY: KEY's value in each report on LINK (an extended regular expression).
report_values() {
	sed -En "/weft: report .* link=($2) /s/.* $3=([0-9]+).*/\1/p" "$1"
}

# report_total LOG LINK KEY
report_total() {
	local total=0 value
	for value in $(report_values "$@"); do
		total=$((total + value))
	done
	echo "$total"
}

# bytes_carried LOG: a lower bound. A direct write is unknown to its target, so nobody receives it.
bytes_carried() {
	local link received direct total=0
	for link in shm tcp verbs; do
		received=$(report_total "$1" "$link" received_bytes)
		direct=$(report_total "$1" "$link" direct_bytes)
		total=$((total + (received > direct ? received : direct)))
	done
	echo "$total"
}

# assert_weft_carried LOG PROCESSES BYTES LINK...
# Succeeds if LOG shows that PROCESSES processes used Weft and moved at least BYTES in all, that
# each LINK carried some, and that no other link did. Otherwise says why on stderr and returns 1.
assert_weft_carried() {
	local log=$1 processes=$2 bytes=$3 reporters all

	reporters=$(report_values "$log" '[a-z]+' pid | sort -u | wc -l)
	all=$(bytes_carried "$log")
	if ((reporters != processes)); then
		echo "$reporters processes reported traffic on Weft, not $processes" >&2
		return 1
	fi
	if ((all < bytes)); then
		echo "Weft carried $all bytes, not the $bytes or more that were sent" >&2
		return 1
	fi
	assert_links_carried "$log" "${@:4}"
}

# assert_links_carried LOG LINK...: each LINK carried some bytes, and no other link did.
assert_links_carried() {
	local log=$1 link received all on_links=0
	shift

	all=$(report_total "$log" '[a-z]+' received_bytes)
	for link; do
		received=$(report_total "$log" "$link" received_bytes)
		if ((received == 0 || $(report_total "$log" "$link" sent_bytes) == 0)); then
			echo "Weft's $link link carried nothing" >&2
			return 1
		fi
		on_links=$((on_links + received))
	done
	if ((on_links != all)); then
		echo "$((all - on_links)) bytes took a link other than: $*" >&2
		return 1
	fi
}

# shellcheck shell=bash disable=SC2154
# Turns the figures in data/ into Markdown on stdout and SVG files, for compare.

describe_machine() {
	local cpu
	cpu=$(lscpu | sed -n '/^Model name:/{s/[^:]*:\s*//p;q}')
	echo "Measured on $cpu ($(nproc) CPUs), Linux $(uname -r), with $(weft_bench --version)."
	echo "A ratio above 1 means that Weft is faster."
}

# table TITLE
table() {
	printf '\n### %s\n\n' "$1"
	echo '| Work | Weft | Peer | Its figure | Ratio | Target | Met |'
	echo '|---|--:|---|--:|--:|--:|---|'
}

# figure UNIT SIZE COST: UNIT is time, rate, bandwidth or cpu.
figure() {
	awk -v unit="$1" -v size="$2" -v cost="$3" '
	function show(value, suffix) {
		printf(value < 10 ? "%.2f%s" : value < 100 ? "%.1f%s" : "%.0f%s", value, suffix)
	}
	BEGIN {
		if (cost == "") printf "n/a"
		else if (unit == "cpu") show(cost, "%")
		else if (unit == "rate") show(1e3 / cost, " M/s")
		else if (unit == "bandwidth") show(size / cost, " GB/s")
		else if (cost >= 1e6) show(cost / 1e6, " ms")
		else if (cost >= 1e3) show(cost / 1e3, " µs")
		else show(cost, " ns")
	}'
}

# print_row WORK UNIT SIZE COST PEER PEER_COST TARGET: TARGET is the least ratio, or - for none.
print_row() {
	echo -n "| $1 | $(figure "$2" "$3" "$4") | $5 | $(figure "$2" "$3" "$6") | "
	awk -v ours="$4" -v theirs="$6" -v target="$7" 'BEGIN {
		known = ours > 0 && theirs != ""
		ratio = known ? theirs / ours : 0
		printf "%s | ", known ? sprintf(ratio < 10 ? "%.2fx" : "%.0fx", ratio) : "n/a"
		if (target == "-") print "| |"
		else printf "%gx | %s |\n", target, (!known ? "n/a" : ratio >= target ? "yes" : "**no**")
	}'
}

# row WORK UNIT NAME TEST SIZE WEFT PEER TARGET [DEPTH]
row() {
	print_row "$1" "$2" "$5" "$(cost "$3" "$4" "$5" "$6" "${9:-}")" \
		"\`$7\`" "$(cost "$3" "$4" "$5" "$7" "${9:-}")" "$8"
}

# worst_row WORK NAME TEST WEFT PEER: the size of a sweep at which the ratio is lowest.
worst_row() {
	local size unit=time
	size=$(awk -F, -v test="$3" -v peer="$5" '$1 == test && $4 == peer && $9 != "" &&
		(size == "" || $9 + 0 < least) { least = $9 + 0; size = $2 } END { print size }' "data/$2.csv")
	if [[ $3 != latency ]]; then
		((${size:-0} > 1024)) && unit=bandwidth || unit=rate
	fi
	row "$1, at its worst size (${size:-no} B)" "$unit" "$2" "$3" "$size" "$4" "$5" 1
}

# plot FILE TITLE NAME TEST PROVIDER...: a line for each provider, over the sizes.
plot() {
	local file=$1 title=$2 name=$3 test=$4 provider size
	shift 4
	{
		echo size "$@"
		awk -F, -v test="$test" '$1 == test { print $2 }' "data/$name.csv" | sort -nu |
			while read -r size; do
				echo -n "$size"
				for provider; do
					echo -n " $(cost "$name" "$test" "$size" "$provider" | grep . || echo NaN)"
				done
				echo
			done
	} >"data/$name-$test.dat"
	gnuplot -c "$here/lib/plot.gp" "data/$name-$test.dat" "$file.svg" "$title" "$test" $#
	printf '\n![%s](%s.svg)\n' "$title" "$file"
}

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
		else if (cost >= 1e9) show(cost / 1e9, " s")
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
		# Rounded down, so that a miss never reads as its target.
		shown = ratio < 10 ? sprintf("%.2fx", int(ratio * 100) / 100) : int(ratio) "x"
		printf "%s | ", known ? shown : "n/a"
		if (target == "-") print "| |"
		else printf "%gx | %s |\n", target, (!known ? "n/a" : ratio >= target ? "yes" : "**no**")
	}'
}

# row WORK UNIT NAME TEST SIZE WEFT PEER TARGET [DEPTH]
row() {
	print_row "$1" "$2" "$5" "$(cost "$3" "$4" "$5" "$6" "${9:-}")" \
		"\`$7\`" "$(cost "$3" "$4" "$5" "$7" "${9:-}")" "$8"
}

# worst_sizes NAME TEST PEER COUNT: where Weft's ratio to PEER is lowest, separated by commas.
worst_sizes() {
	awk -F, -v test="$2" -v peer="$3" '$1 == test && $4 == peer && $9 != "" { print $9, $2 }' \
		"data/$1.csv" | sort -g | awk -v count="$4" 'NR <= count { print $2 }' | paste -sd,
}

# worst_row WORK NAME TEST WEFT PEER [OPTION...]: the lowest ratio of a sweep. The lowest of many
# short measurements is mostly noise, so the suspects are measured again with more care.
worst_row() {
	local size unit=time again=$2-again-$3
	measure "$again" -p "$4,$5" -t "$3" -s "$(worst_sizes "$2" "$3" "$5" "$suspects")" "${@:6}"
	size=$(worst_sizes "$again" "$3" "$5" 1)
	if [[ $3 != latency ]]; then
		((${size:-0} > 1024)) && unit=bandwidth || unit=rate
	fi
	row "$1, at its worst size (${size:-no} B)" "$unit" "$again" "$3" "$size" "$4" "$5" 1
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

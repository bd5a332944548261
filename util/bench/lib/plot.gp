# gnuplot -c plot.gp DATA SVG TITLE TEST PROVIDER_COUNT
# DATA has a heading, then a size and each provider's nanoseconds a message on every line.
set terminal svg size 720,400 dynamic font "sans-serif,13" background "white" noenhanced
set output ARG2
set title ARG3
set key top left reverse Left
set border 3
set grid linecolor "#dddddd" linetype 1
set tics nomirror
set logscale x 2
set xtics ("1 B" 1, "8 B" 8, "64 B" 64, "1 KiB" 2**10, "8 KiB" 2**13, "64 KiB" 2**16, \
	"1 MiB" 2**20, "8 MiB" 2**23, "64 MiB" 2**26)
set autoscale xfix
set xlabel "Message size"
set linetype 1 linecolor "#0072b2" linewidth 3 pointtype 7
set linetype 2 linecolor "#d55e00" linewidth 2 pointtype 5
set linetype 3 linecolor "#009e73" linewidth 2 pointtype 9

if (ARG4 eq "latency") {
	set logscale y
	set ylabel "Microseconds (lower is better)"
	figure(size, nanoseconds) = nanoseconds / 1000
} else {
	set yrange [0:*]
	set ylabel "GB/s (higher is better)"
	figure(size, nanoseconds) = size / nanoseconds
}
plot for [i = 2:ARG5 + 1] ARG1 using 1:(figure($1, column(i))) \
	with linespoints pointsize 0.5 title columnheader(i)

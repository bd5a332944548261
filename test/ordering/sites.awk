# From clang's unoptimised IR, each function's atomic operations, fences and calls, in order:
#   FILE FUNCTION KIND NAME ORDER
# NAME is the field or variable concerned, or the function called. Each function has a line of kind
# "static" or "global" first.

function site(kind, name, order) {
	print file, current, kind, name, order == "monotonic" ? "relaxed" : order
}

# The first value that the instruction names after its own result, by the name that it came from.
function operand(   text, value) {
	text = $0
	sub(/^ *%[^ ]+ = /, "", text)
	gsub(/%(struct|union)\.[[:alnum:]_.]+/, "", text)
	if ($1 == "store")
		sub(/^[^,]*,/, "", text)
	if (!match(text, /[%@][[:alnum:]_.]+/))
		return "-"
	value = substr(text, RSTART, RLENGTH)
	if (value in origin)
		return origin[value]
	sub(/^./, "", value)
	sub(/(\.addr)?[0-9]*$/, "", value)
	return value
}

function order_of() {
	match($0, / (monotonic|acquire|release|acq_rel|seq_cst)/)
	return substr($0, RSTART + 1, RLENGTH - 1)
}

function callee() {
	return match($0, /@[[:alnum:]_.]+\(/) ? substr($0, RSTART + 1, RLENGTH - 2) : "-"
}

$1 == "source_filename" {
	file = $3
	gsub(/^"prov\/|"$/, "", file)
}

$1 == "define" {
	current = callee()
	split("", origin)
	site($2 == "internal" ? "static" : "global", "-", "-")
}

$1 == "fence" {
	site(/singlethread/ ? "signal_fence" : "fence", "-", $NF)
}

$3 == "load" && $4 == "atomic" {
	site("load", operand(), order_of())
}

$1 == "store" && $2 == "atomic" {
	site("store", operand(), order_of())
}

$3 == "atomicrmw" || $3 == "cmpxchg" {
	site("rmw", operand(), order_of())
}

$3 == "load" || $3 == "bitcast" {
	origin[$1] = operand()
}

$1 == "call" || $3 == "call" {
	name = callee()
	# A function that gives a pointer names it by its last word.
	origin[$1] = name
	sub(/.*_/, "", origin[$1])
	if (name == "weft_barrier_everywhere")
		site("membarrier", "-", "seq_cst")
	else if (name ~ /^pthread_mutex_(un)?lock$/)
		site(substr(name, length("pthread_mutex_") + 1), "-", "acq_rel")
	else if (name !~ /^(llvm\.|-$)/)
		site("call", name, "-")
}

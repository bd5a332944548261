# litmus.awk -v out=FOLDER SITES TEST...: turns litmus tests into facts for model.lp. For each it
# prints "NUMBER VERDICT NAME", and writes FOLDER/NUMBER.lp and FOLDER/NUMBER.steps.
# With -v complete=1, each barrier in SITES must be in some test. README.md has the syntax.

function refuse(cause) {
	print FILENAME ":" FNR ": " cause >"/dev/stderr"
	bad = 1
}

function resolve(file, name) {
	return (file, name) in length_of ? file SUBSEP name : global[name]
}

# Appends to `trail` the sites of a function and of those that it calls.
function unfold(key,   i, part, target) {
	if (key == "" || key in unfolding)
		return
	unfolding[key]
	split(key, part, SUBSEP)
	for (i = 1; i <= length_of[key]; i++) {
		trail[++trail_length] = key SUBSEP i
		if (kind_at[key, i] == "call")
			unfold(resolve(part[1], name_at[key, i]))
	}
	delete unfolding[key]
}

# Inline functions of headers are the same in each file.
function identity(site,   part) {
	split(site, part, SUBSEP)
	return part[2] SUBSEP part[3]
}

function order_in_source(kind, name,   site) {
	while (position < trail_length) {
		site = trail[++position]
		if (kind_at[site] == kind && name_at[site] == name) {
			tested[identity(site)]
			return order_at[site]
		}
	}
	refuse("the function has no " kind " " name " here")
	return "relaxed"
}

function fact(text) {
	print text "." >facts
}

function add_step(text,   word, count, kind, order, spare, name, place) {
	spare = sub(/ spare$/, "", text)
	count = split(text, word, " ")
	split(word[1], kind, ".")
	name = count > 1 && kind[1] !~ /lock$/ ? word[2] : "-"
	place = name
	sub(/@.*/, "", name)
	sub(/@/, "_", place)
	if (!(kind[1] in arity) || count != arity[kind[1]] + 1)
		return refuse("\"" text "\" is no step")

	if (kind[1] == "read" || kind[1] == "write")
		order = "plain"
	else
		order = 2 in kind ? kind[2] : order_in_source(kind[1], name)
	if (kind[1] == "call" || word[3] == "-")
		return

	fact("step(" ++step ", " thread ")")
	fact("given(" step ", " order ")")
	if (kind[1] ~ /^(read|load|rmw)$/)
		fact("reads(" step ", " place ", " word[3] ")")
	if (kind[1] ~ /^(write|store|rmw)$/)
		fact("writes(" step ", " place ", " word[count] ")")
	if (kind[1] ~ /fence|membarrier/)
		fact("is(" step ", " kind[1] ")")
	if (kind[1] ~ /lock$/)
		fact(kind[1] "s(" step ", " word[2] ")")
	if (order != "plain" && order != "relaxed" && !spare && verdict == "forbidden") {
		fact("essential(" step ")")
		print step "\t" FILENAME ":" FNR ": " text " (" order ")" >steps
	}
}

BEGIN {
	count = split("read 2 write 2 load 2 store 2 rmw 3 fence 0 signal_fence 0 membarrier 0 " \
		      "lock 1 unlock 1 call 1", pair, " ")
	for (i = 1; i < count; i += 2)
		arity[pair[i]] = pair[i + 1]
}

FILENAME == ARGV[1] && ($3 == "static" || $3 == "global") {
	length_of[$1, $2] = 0
	if ($3 == "global")
		global[$2] = $1 SUBSEP $2
	next
}

FILENAME == ARGV[1] {
	site = $1 SUBSEP $2 SUBSEP (++length_of[$1, $2])
	kind_at[site] = $3
	name_at[site] = $4
	order_at[site] = $5
	if ($3 ~ /fence|membarrier/ || ($3 !~ /lock$/ && $5 ~ /acq|release/))
		barrier[identity(site)] = "the " $5 " " $3 " in " $2
	next
}

/^[ \t]*(#|$)/ {
	next
}

$1 == "forbidden:" || $1 == "allowed:" {
	close(facts)
	close(steps)
	verdict = substr($1, 1, length($1) - 1)
	facts = out "/" ++tests ".lp"
	steps = out "/" tests ".steps"
	printf "" >steps
	print tests "\t" verdict "\t" substr($0, length($1) + 2)
	next
}

$1 == "thread" {
	thread++
	next
}

$1 == "final" {
	fact("final(" $2 ", " $3 ")")
	next
}

{
	line = $0
	trail_length = position = 0
	if ($2 ~ /:$/) {
		key = $1 SUBSEP substr($2, 1, length($2) - 1)
		if (key in length_of)
			unfold(key)
		else
			refuse("prov/" $1 " has no such function")
		sub(/^[^:]*:/, "", line)
	}
	count = split(line, texts, ";")
	for (i = 1; i <= count; i++) {
		gsub(/^[ \t]+|[ \t]+$/, "", texts[i])
		add_step(texts[i])
	}
}

END {
	for (site in barrier) {
		if (complete && !(site in tested)) {
			print "no litmus test has " barrier[site] >"/dev/stderr"
			bad = 1
		}
	}
	exit bad
}

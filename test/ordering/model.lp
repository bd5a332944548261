% The C11 memory model, as repaired by Lahav, Vafeiadis, Kang, Hur and Dreyer (RC11, PLDI 2017), for
% clingo. Its ban on cycles of program order and reads-from is left out: C11 and aarch64 allow them.
%
% An answer is an execution in which each read has the value that the test gives it, with at most
% one step weakened. The test's facts, where E numbers the steps in program order:
%   step(E, Thread)   reads(E, Place, Value)   writes(E, Place, Value)   final(Place, Value)
%   is(E, fence | signal_fence | membarrier)   locks(E, Mutex)   unlocks(E, Mutex)
%   given(E, plain | relaxed | acquire | release | acq_rel | seq_cst)   essential(E)

#defined reads/3. #defined final/2. #defined is/2. #defined locks/2. #defined unlocks/2.
#defined essential/1.

1 { weakened(nothing); weakened(E) : essential(E) } 1.
order(E, Order) :- given(E, Order), not weakened(E).
order(E, relaxed) :- given(E, _), weakened(E).
#show weakened/1.
#project weakened/1.

atomic(E) :- order(E, Order), Order != plain.
acquires(E) :- order(E, (acquire; acq_rel; seq_cst)).
releases(E) :- order(E, (release; acq_rel; seq_cst)).
sc(E) :- order(E, seq_cst), not is(E, signal_fence), not is(E, membarrier), not mutex(E).
mutex(E) :- locks(E, _).
mutex(E) :- unlocks(E, _).

place(E, X) :- reads(E, X, _).
place(E, X) :- writes(E, X, _).
same_place(A, B) :- place(A, X), place(B, X).
po(A, B) :- step(A, T), step(B, T), A < B.

% Every place starts at 0.
writes(start(X), X, 0) :- place(E, X), step(E, _).
1 { rf(W, R) : writes(W, X, V), W != R } 1 :- reads(R, X, V).

1 { mo(A, B); mo(B, A) } 1 :- writes(A, X, _), writes(B, X, _), A < B.
:- mo(A, B), mo(B, C), not mo(A, C).
:- mo(_, start(_)).
:- final(X, V), writes(W, X, Other), Other != V, not mo(W, _).
rb(R, B) :- rf(A, R), mo(A, B), R != B.

eco(A, B) :- rf(A, B).
eco(A, B) :- mo(A, B).
eco(A, B) :- rb(A, B).
eco(A, C) :- eco(A, B), eco(B, C).

% Release sequences, and synchronisation through them.
rs(W, W) :- writes(W, _, _), atomic(W).
rs(A, B) :- rs(A, A), rs(B, B), po(A, B), same_place(A, B).
rs(A, C) :- rs(A, B), rf(B, C), writes(C, _, _).
released_by(W, W) :- rs(W, W), releases(W).
released_by(W, F) :- rs(W, W), po(F, W), is(F, fence), releases(F).
acquired_by(R, R) :- reads(R, _, _), acquires(R).
acquired_by(R, F) :- reads(R, _, _), atomic(R), po(R, F), is(F, fence), acquires(F).
sw(A, B) :- released_by(First, A), rs(First, W), rf(W, R), acquired_by(R, B).

% C11 has no membarrier. By membarrier(2), the other thread passes a full fence during the call, and
% that falls either before or after its signal fence.
1 { sw(L, H); sw(H, L) } 1 :-
	is(L, signal_fence), is(H, membarrier), order(L, seq_cst), order(H, seq_cst),
	step(L, T), step(H, U), T != U.

% Each thread takes a mutex at most once.
section(T, M, L, U) :- locks(L, M), unlocks(U, M), step(L, T), step(U, T), acquires(L), releases(U).
1 { sw(U1, L2); sw(U2, L1) } 1 :- section(T1, M, L1, U1), section(T2, M, L2, U2), T1 < T2.

hb(A, B) :- po(A, B).
hb(A, B) :- sw(A, B).
hb(A, C) :- hb(A, B), hb(B, C).

% Coherence. A read-modify-write is one step, so the second rule also makes it atomic.
:- hb(A, A).
:- eco(A, A).
:- hb(A, B), eco(B, A).

% Sequential consistency.
scb(A, B) :- po(A, B).
scb(A, D) :- po(A, B), not same_place(A, B), hb(B, C), po(C, D), not same_place(C, D).
scb(A, B) :- hb(A, B), same_place(A, B).
scb(A, B) :- mo(A, B).
scb(A, B) :- rb(A, B).
sc_fence(F) :- sc(F), is(F, fence).
sc_before(E, E) :- sc(E).
sc_before(F, E) :- sc_fence(F), hb(F, E).
sc_after(E, E) :- sc(E).
sc_after(E, F) :- sc_fence(F), hb(E, F).
psc(A, D) :- sc_before(A, B), scb(B, C), sc_after(C, D).
psc(A, B) :- sc_fence(A), hb(A, B), sc_fence(B).
psc(A, D) :- sc_fence(A), hb(A, B), eco(B, C), hb(C, D), sc_fence(D).
psc(A, C) :- psc(A, B), psc(B, C).
:- psc(A, A).

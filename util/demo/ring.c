/* The demo's MPI job: each rank passes a block of numbers to the next, and checks what it gets. */
#include <mpi.h>
#include <stdio.h>

#define BLOCK_LENGTH (1 << 20)

static int outgoing[BLOCK_LENGTH];
static int incoming[BLOCK_LENGTH];

int main(int argc, char **argv)
{
	int rank, ranks;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);

	int next = (rank + 1) % ranks;
	int previous = (rank + ranks - 1) % ranks;

	for (int i = 0; i < BLOCK_LENGTH; i++)
		outgoing[i] = rank + i;
	MPI_Sendrecv(outgoing, BLOCK_LENGTH, MPI_INT, next, 0, incoming, BLOCK_LENGTH, MPI_INT,
		     previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	for (int i = 0; i < BLOCK_LENGTH; i++) {
		if (incoming[i] != previous + i) {
			fprintf(stderr, "rank %d: number %d is wrong\n", rank, i);
			MPI_Abort(MPI_COMM_WORLD, 1);
		}
	}

	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 0) {
		printf("%zu payload bytes checked\n", ranks * sizeof(incoming));
		fflush(stdout);
	}
	MPI_Finalize();
	return 0;
}

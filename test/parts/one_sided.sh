# shellcheck shell=bash disable=SC2154
# Open MPI's one-sided calls, through btl/ofi and so through Weft's RMA and atomics.
# packages: openmpi-bin libopenmpi-dev
# seconds: 30

export OMPI_MCA_btl=self,ofi OMPI_MCA_osc=rdma OMPI_MCA_osc_rdma_btls=ofi

need_build werror
group check_mpi_tests openmpi4 one_sided
group check_mpi_tests openmpi5 one_sided

# shellcheck shell=bash
# The environment for jobs that stay on this machine.

# use_interface NAME: confines Weft, its peers and the MPI launchers to one network interface.
use_interface() {
	export FI_WEFT_IFACE=$1 FI_TCP_IFACE=$1 FI_SOCKETS_IFACE=$1 FI_UDP_IFACE=$1
	export OMPI_MCA_oob_tcp_if_include=$1 OMPI_MCA_btl_tcp_if_include=$1
	export PRTE_MCA_oob_tcp_if_include=$1 PRTE_MCA_prte_if_include=$1 HYDRA_IFACE=$1
	export UCX_TLS=self,sm
	# Containers and user namespaces run as root.
	export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
}

# shellcheck shell=bash
# The environment for jobs that stay on this machine.

# use_interface NAME: confines Weft, its peers and MPI's own transports to one network interface.
# Open MPI 4.1's launcher also needs "--mca oob_tcp_if_include NAME". Version 5's refuses loopback
# there, so that cannot be a variable; on one host it talks to its ranks over loopback anyway.
use_interface() {
	export FI_WEFT_IFACE=$1 FI_TCP_IFACE=$1 FI_SOCKETS_IFACE=$1 FI_UDP_IFACE=$1
	export OMPI_MCA_btl_tcp_if_include=$1 HYDRA_IFACE=$1 UCX_TLS=self,sm
	# Containers and user namespaces run as root.
	export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
}

/* Squares some numbers with an OpenCL kernel. */
#include <err.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_ext_weft.h>
#include <stdio.h>
#include <string.h>

static void must(int status)
{
	if (status)
		errx(1, "%s", fi_strerror(-status));
}

int main(void)
{
	struct fi_info *hints = fi_allocinfo(), *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_cntr *done;

	hints->fabric_attr->prov_name = strdup("weft");
	must(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
	must(fi_fabric(info->fabric_attr, &fabric, NULL));
	must(fi_domain(fabric, info, &domain, NULL));
	must(fi_cntr_open(domain, &(struct fi_cntr_attr){.wait_obj = FI_WAIT_UNSPEC}, &done, NULL));

	int numbers[] = {1, 2, 3, 4};
	struct fi_weft_kernel_attr code = {.source =
						   "kernel void square(global int *x) { "
						   "x[get_global_id(0)] *= x[get_global_id(0)]; }",
					   .name = "square"};
	struct fi_weft_buffer_attr memory = {.base = numbers, .size = sizeof(numbers)};
	struct fi_weft_arg arg = {.kind = FI_WEFT_INOUT};
	struct fi_weft_task task = {.global = {4}, .args = &arg, .arg_count = 1};
	struct fi_weft_sched_ops *ops;
	struct fid_weft_sched *sched;

	must(fi_open_ops(&domain->fid, FI_WEFT_SCHED_OPS, 0, (void **)&ops, NULL));
	must(ops->open(domain, &(struct fi_weft_sched_attr){.cntr = done}, &sched, NULL));
	must(ops->kernel(sched, &code, &task.kernel));
	must(ops->buffer(sched, &memory, &arg.buffer));
	must(ops->submit(sched, &task, NULL));
	must(fi_cntr_wait(done, 1, -1));
	must(fi_close(&arg.buffer->fid)); /* This brings the data back. */
	printf("%d %d %d %d\n", numbers[0], numbers[1], numbers[2], numbers[3]);
	return 0;
}

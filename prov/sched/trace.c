/* One event a line. Viewers accept the file without its last bracket, so a crash loses little. */
#include "sched/trace.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* Microseconds, with a point whatever the locale. */
#define TIME "%" PRIu64 ".%03" PRIu64
#define TIME_OF(nanoseconds) (nanoseconds) / WEFT_MICROSECOND, (nanoseconds) % WEFT_MICROSECOND

/* The length of the UTF-8 character that starts here, or 0 if none does. */
static size_t character_size(const uint8_t *text)
{
	static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
	size_t size = __builtin_clz(~((uint32_t)*text << 24));
	uint32_t code = *text & 0xffU >> size;

	if (size < 2 || size > 4)
		return !size;
	for (size_t i = 1; i < size; i++) {
		if (text[i] >> 6 != 2)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	return code >= least[size] && code <= 0x10ffff && code >> 11 != 0x1b ? size : 0;
}

static void write_text(FILE *file, const char *string)
{
	fputc('"', file);
	for (const uint8_t *text = (const uint8_t *)string; *text;) {
		size_t size = character_size(text);

		if (!size || *text < ' ' || *text == '"' || *text == '\\')
			fprintf(file, "\\u%04x", size ? *text : 0xfffd);
		else
			fwrite(text, 1, size, file);
		text += size ?: 1;
	}
	fputc('"', file);
}

int weft_trace_open(struct weft_sched *sched)
{
	static atomic_uint opened;
	char path[sizeof(sched->settings.trace) + 32];

	if (!*sched->settings.trace)
		return 0;
	snprintf(path, sizeof(path), "%s.%d.%u.json", sched->settings.trace, getpid(), opened++);
	sched->trace = fopen(path, "we");
	if (!sched->trace) {
		int error = errno;

		weft_print("cannot write the trace %s: %s", path, strerror(error));
		return -error;
	}
	fprintf(sched->trace,
		"[{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":%d,\"args\":{\"name\":",
		getpid());
	write_text(sched->trace, program_invocation_short_name);
	fputs("}}", sched->trace);
	fflush(sched->trace);
	return 0;
}

void weft_trace_close(struct weft_sched *sched)
{
	if (!sched->trace)
		return;
	fputs("\n]\n", sched->trace);

	bool failed = ferror(sched->trace);
	if (fclose(sched->trace) || failed)
		weft_print("the trace is incomplete: a write to %s failed", sched->settings.trace);
}

/* Leaves the event open. */
static void write_event(FILE *file, const char *name, const char *category, char phase,
			uint64_t time)
{
	fputs(",\n{\"name\":", file);
	write_text(file, name);
	fprintf(file, ",\"cat\":\"%s\",\"ph\":\"%c\",\"pid\":%d,\"tid\":%d,\"ts\":" TIME, category,
		phase, getpid(), gettid(), TIME_OF(time));
}

static void write_slice(const struct weft_device *device, const char *name, const char *category,
			uint64_t begun, uint64_t time, const char *key, uint64_t value)
{
	static __thread bool named;
	FILE *file = device->sched->trace;

	if (!named) {
		write_event(file, "thread_name", "", 'M', 0);
		fputs(",\"args\":{\"name\":", file);
		write_text(file, device->info.name);
		fputs("}}", file);
		named = true;
	}
	write_event(file, name, category, 'X', begun);
	fprintf(file, ",\"dur\":" TIME ",\"args\":{\"device\":%u,\"%s\":%" PRIu64 "}}",
		TIME_OF(time), device->index, key, value);
}

void weft_trace_run(const struct weft_device *device, const struct weft_task *task, uint64_t begun,
		    uint64_t time)
{
	const char *category = task->type == FI_WEFT_COPY ? "copy"
			       : weft_is_host(device)	  ? "function"
							  : "kernel";

	write_slice(device,
		    task->name
			    ?: task->kernel ? task->kernel->name
					    : category,
		    category, begun, time, "task", task->id);
}

void weft_trace_step(const struct weft_device *device, const struct weft_step *step, uint64_t begun,
		     uint64_t time)
{
	write_slice(device,
		    !step->from ? "upload"
		    : step->to	? "move"
				: "write-back",
		    "transfer", begun, time, "bytes", step->size);
}

/* They overlap, so they are asynchronous events. */
void weft_trace_external(const struct weft_sched *sched, const struct weft_task *task)
{
	for (int end = 0; sched->trace && end <= 1; end++) {
		write_event(sched->trace, task->name ?: "fabric", "fabric", end ? 'e' : 'b',
			    end ? weft_now() : task->begun);
		fprintf(sched->trace, ",\"id2\":{\"local\":\"%#" PRIx64 "\"}}", task->id);
	}
}

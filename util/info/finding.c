/* Findings, in columns. */
#include "finding.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	SUBJECT_WIDTH = 22,
	VERDICT_WIDTH = 9,
	INDENT = 2 + SUBJECT_WIDTH + VERDICT_WIDTH,
	LINE_WIDTH = 100,
};

static bool failed;

void heading(const char *title)
{
	printf("\n%s\n", title);
}

/* Settings and device names come from outside, and a terminal would obey control characters. */
static void print_wrapped(int column, const char *format, va_list arguments)
{
	char text[1024];

	vsnprintf(text, sizeof(text), format, arguments);
	for (char *letter = text; *letter; letter++)
		if ((unsigned char)*letter < ' ' || *letter == '\x7f')
			*letter = '?';
	for (char *rest = text, *word; (word = strsep(&rest, " "));) {
		if (word != text && column + 1 + strlen(word) > LINE_WIDTH)
			column = printf("\n%*s", INDENT, "") - 1;
		else if (word != text)
			column += printf(" ");
		column += printf("%s", word);
	}
	putchar('\n');
	fflush(stdout);
}

void finding(const char *subject, enum verdict verdict, const char *format, ...)
{
	static const char *const words[] = {[VERDICT_OK] = "ok",
					    [VERDICT_OFF] = "off",
					    [VERDICT_NONE] = "none",
					    [VERDICT_LIMITED] = "limited",
					    [VERDICT_FAILED] = "FAILED"};
	va_list arguments;

	failed |= verdict == VERDICT_FAILED;
	va_start(arguments, format);
	print_wrapped(
		printf("  %-*s %-*s", SUBJECT_WIDTH - 1, subject, VERDICT_WIDTH, words[verdict]),
		format, arguments);
	va_end(arguments);
}

void remedy(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_wrapped(printf("%*sRemedy: ", INDENT, ""), format, arguments);
	va_end(arguments);
}

bool anything_failed(void)
{
	return failed;
}

struct first_line first_line_of(const char *path)
{
	struct first_line line = {""};
	FILE *file = fopen(path, "re");

	if (!file)
		return line;
	if (!fgets(line.text, sizeof(line.text), file))
		line.text[0] = '\0';
	line.text[strcspn(line.text, "\n")] = '\0';
	fclose(file);
	return line;
}

int in_child(int (*probe)(void))
{
	int status;

	fflush(stdout);

	pid_t child = fork();
	if (!child) {
		/* A sandbox may kill it for asking. */
		setrlimit(RLIMIT_CORE, &(struct rlimit){0});
		_exit(probe());
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		err(EXIT_FAILURE, "cannot run a probe");
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

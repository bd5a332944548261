/* Splits a list as people type it: by commas, spaces or both. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* Long enough for any valid word, so one that is cut to fit stays invalid. */
struct weft_word {
	char text[64];
};

/* Takes the next word off *list. False at the end. */
static inline bool weft_next_word(const char **list, struct weft_word *word)
{
	static const char separators[] = ", \t\r\n";
	const char *start = *list + strspn(*list, separators);
	size_t length = strcspn(start, separators);

	*list = start + length;
	*word = (struct weft_word){0};
	memcpy(word->text, start, length < sizeof(word->text) ? length : sizeof(word->text) - 1);
	return length;
}

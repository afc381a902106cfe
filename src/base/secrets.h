/* Masking what looks secret, before it is shown or written. It goes by names and by the shape of a
 * URL, so a secret under a harmless name gets through. Mask first and cut afterwards: a URL that
 * has lost its "@" no longer shows where its password is. Time is linear in the text. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

#define SECRET_MASK "***"

/* Whether a variable, key, header or option of this name holds a secret: password, DB_PASS, apiKey,
 * --auth-token; but not key, sort_key, max_tokens, author or --password-file. */
bool secret_is_named(const char *name, size_t length);
/* Whether it is an option, such as --password, whose value is a secret. */
bool secret_is_option(const char *name, size_t length);

/* Adds the text with SECRET_MASK in place of the credentials in URLs, and of the value in
 * NAME=VALUE, NAME: VALUE, "NAME": "VALUE" and --NAME VALUE where the name is a secret's. */
void secret_add_masked(Buffer *out, const char *text);

/* The same for one argument of a command, whose value may hold spaces. `previous` is the argument
 * before it, or "". */
void secret_add_masked_argument(Buffer *out, const char *previous, const char *argument);

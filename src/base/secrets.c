#include "base/secrets.h"

#include <string.h>

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NAME_CHARACTERS LOWER UPPER DIGITS "_-."
#define WORD_ENDS " \t\r\n\"'"

enum {
    NAME_LIMIT = 128,
    LONG_KEY = 16, /* a `key=` with a value this long is an API's, as in a URL's query */
};

/* A name is matched in lower case, with a space on each side of each of its words. */
static const char *const SECRET_PARTS[] = {
    "password", "passwd",     "passphrase",   "secret",      "credential",      "token ",
    "apikey",   "accesskey",  "privatekey",   "privkey",     " pass ",          "requirepass",
    " pwd ",    " pw ",       " auth ",       "masterauth",  " authorization ", "authkey",
    " cookie ", " cookies ",  " jwt ",        " bearer ",    " creds ",         " otp ",
    " sig ",    "sessionid ", " session id ", " signature ",
};

/* These end a name that is about a secret, or about another sort of key. */
static const char *const HARMLESS_ENDS[] = {
    " file ",        " path ",       " dir ",         " type ",        " name ",
    " count ",       " length ",     " timeout ",     " ttl ",         " stdin ",
    " cache key ",   " sort key ",   " primary key ", " foreign key ", " partition key ",
    " routing key ", " public key ", " group key ",   " lookup key ",
};

static bool is_in(char character, const char *set)
{
    return character && strchr(set, character);
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* `words` has room for 2 * length + 3 bytes. */
static void split_words(const char *name, size_t length, char *words)
{
    *words = ' ';
    for (size_t at = 0; at < length; at++) {
        bool is_upper = is_in(name[at], UPPER);
        bool is_letter = is_upper || is_in(name[at], LOWER);
        if (*words != ' ' && (!is_letter || (is_upper && is_in(name[at - 1], LOWER))))
            *++words = ' ';
        if (is_letter)
            *++words = (char)(name[at] | ('a' - 'A'));
    }
    if (*words != ' ')
        *++words = ' ';
    words[1] = '\0';
}

bool secret_is_named(const char *name, size_t length)
{
    char words[2 * NAME_LIMIT + 3];
    split_words(name, MIN(length, NAME_LIMIT), words);
    for (size_t at = 0; at < COUNT_OF(HARMLESS_ENDS); at++)
        if (ends_with(words, HARMLESS_ENDS[at]))
            return false;
    for (size_t at = 0; at < COUNT_OF(SECRET_PARTS); at++)
        if (strstr(words, SECRET_PARTS[at]))
            return true;
    /* A variable called `key` is a dictionary's; --key and KEY are not. */
    return ends_with(words, " key ") && !(length == 3 && name[0] == 'k');
}

bool secret_is_option(const char *name, size_t length)
{
    return name[0] == '-' && strncmp(name, "--no-", 5) != 0 && secret_is_named(name, length);
}

/* Each of the finders says which part of the text to mask; an empty part for none. */
typedef struct {
    const char *start, *end;
} Part;

/* In USER:PASSWORD@HOST/PATH. People leave "/" and "@" unescaped in a password. After a scheme, a
 * lone user is masked, since tokens are passed that way. */
static Part find_credentials(const char *text, bool has_scheme)
{
    const char *last_at = NULL;
    const char *host_at = NULL;
    const char *colon = NULL;
    bool in_path = false;
    for (const char *at = text; *at && !is_in(*at, WORD_ENDS) && strncmp(at, "://", 3) != 0; at++) {
        if (*at == ':' && !colon && !in_path)
            colon = at;
        in_path |= is_in(*at, "/?#[");
        last_at = *at == '@' ? at : last_at;
        host_at = in_path ? host_at : last_at;
    }
    bool is_port = colon && colon[1] != '@' && is_in(colon[1 + strspn(colon + 1, DIGITS)], "/?#,;");
    if (colon && last_at && colon < last_at && !is_port)
        return (Part){colon + 1, last_at};
    return has_scheme && host_at ? (Part){text, host_at} : (Part){text, text};
}

/* After a name of this length. */
static Part find_value(const char *name, size_t length)
{
    const char *at = name + length;
    bool is_quoted_name = is_in(*at, "\"'");
    at += is_quoted_name;
    const char *after_name = at;
    at += strspn(at, " ");
    const char *ends = WORD_ENDS "&";
    if (*at == '=' && at[1] != '=') {
        at += 1 + (at > after_name ? strspn(at + 1, " ") : 0);
    } else if (*at == ':' && (is_quoted_name || at[1] == ' ')) { /* not module:attribute */
        at += 1 + strspn(at + 1, " ");
        ends = is_quoted_name ? ",}" : "\r\n\"'";
    } else if (strncmp(name, "Bearer ", strlen("Bearer ")) != 0 &&
               (at == after_name || strncmp(at, "--", 2) == 0 || !secret_is_option(name, length))) {
        return (Part){name, name};
    }
    bool is_long_key = strncmp(name, "key=", 4) == 0 && strspn(at, NAME_CHARACTERS) >= LONG_KEY;
    if (!is_long_key && !secret_is_named(name, length))
        return (Part){name, name};
    at += is_in(*at, "br") && is_in(at[1], "\"'");
    if (!is_in(*at, "\"'"))
        return (Part){at, at + strcspn(at, ends)};
    const char *end = at + 1;
    while (*end && *end != *at)
        end += 1 + (*end == '\\' && end[1]);
    return (Part){at + 1, end};
}

void secret_add_masked(Buffer *out, const char *text)
{
    for (const char *at = text; *at;) {
        size_t length = strspn(at, NAME_CHARACTERS);
        Part part = length ? find_value(at, length) : (Part){at, at};
        if (strncmp(at, "://", 3) == 0)
            part = find_credentials(at + 3, true);
        else if (part.start == part.end && at[length] == ':' && (at == text || at[-1] == ' '))
            part = find_credentials(at, false);
        bool masks = part.start < part.end;
        length = masks ? (size_t)(part.start - at) : MAX(length, 1);
        buffer_add(out, at, length);
        buffer_add_text(out, masks ? SECRET_MASK : "");
        at = masks ? part.end : at + length;
    }
}

void secret_add_masked_argument(Buffer *out, const char *previous, const char *argument)
{
    size_t previous_length = strspn(previous, NAME_CHARACTERS);
    size_t length = strspn(argument, NAME_CHARACTERS);
    if (!previous[previous_length] && secret_is_option(previous, previous_length) && *argument &&
        strncmp(argument, "--", 2) != 0) {
        buffer_add_text(out, SECRET_MASK);
    } else if (argument[length] == '=' && secret_is_named(argument, length)) {
        buffer_add(out, argument, length + 1);
        buffer_add_text(out, SECRET_MASK);
    } else {
        secret_add_masked(out, argument);
    }
}

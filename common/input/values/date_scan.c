#include "common/input/values/date_scan.h"

#include <math.h>

enum {
    MAX_DATE_BYTES = 64
};

static const char *const months[] = {"january",   "february", "march",    "april",
                                     "may",       "june",     "july",     "august",
                                     "september", "october",  "november", "december"};
static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday"};

static struct fps_date_component take_number(const char **at, int max_digits)
{
    struct fps_date_component component = {0};
    for (; g_ascii_isdigit(**at) && component.digits < max_digits; component.digits++)
        component.value = 10 * component.value + *(*at)++ - '0';
    return component;
}

static int find_name(struct fps_field word, const char *const *names, int count)
{
    for (int i = 0; word.size >= 3 && i < count; i++)
        if (word.size <= strlen(names[i]) &&
            g_ascii_strncasecmp(word.text, names[i], word.size) == 0)
            return i + 1;
    return 0;
}

int fps_month_of_name(struct fps_field word)
{
    return find_name(word, months, G_N_ELEMENTS(months));
}

int fps_weekday_of_name(struct fps_field word)
{
    return find_name(word, weekdays, G_N_ELEMENTS(weekdays));
}

static int take_name(const char **at, int (*number_of)(struct fps_field word))
{
    struct fps_field word = {*at, 0};
    while (g_ascii_isalpha(word.text[word.size]))
        word.size++;
    int number = number_of(word);
    *at += number > 0 ? word.size : 0;
    return number;
}

static bool take_word(const char **at, const char *word)
{
    bool is_there = g_ascii_strncasecmp(*at, word, strlen(word)) == 0;
    *at += is_there ? strlen(word) : 0;
    return is_there;
}

static void skip(const char **at, const char *marks)
{
    *at += strspn(*at, marks);
}

static struct fps_date_component take_component(const char **at)
{
    int month = take_name(at, fps_month_of_name);
    return month > 0 ? (struct fps_date_component){month, -1} : take_number(at, 8);
}

/* Seconds since midnight, or NaN. With dots it needs its seconds, since 18.30 is a number. */
static double take_clock(const char **at)
{
    struct fps_date_component hour = take_number(at, 2), second = {0};
    const char *mark = **at == '.' ? "." : ":";
    bool has_marks = take_word(at, mark);
    struct fps_date_component minute = take_number(at, 2);
    if (!has_marks || take_word(at, mark))
        second = take_number(at, 2);
    double fraction = 0, place = 1;
    if (second.digits > 0 && (**at == '.' || **at == ','))
        for (++*at; g_ascii_isdigit(**at); ++*at)
            fraction += (**at - '0') * (place /= 10);
    skip(at, " ");
    bool is_morning = take_word(at, "am"), is_evening = !is_morning && take_word(at, "pm");
    if (hour.digits == 0 || (has_marks && minute.digits != 2) || minute.value > 59 ||
        (*mark == '.' && second.digits != 2) || second.value > 60 ||
        hour.value > (is_morning || is_evening ? 12 : 24))
        return NAN;
    if (is_morning || is_evening)
        hour.value = hour.value % 12 + (is_evening ? 12 : 0);
    return 3600.0 * hour.value + 60.0 * minute.value + second.value + fraction;
}

/* Seconds ahead of UTC. */
static double take_zone(const char **at, unsigned *traits)
{
    skip(at, " ");
    if (take_word(at, "z") || take_word(at, "utc") || take_word(at, "gmt"))
        *traits |= FPS_DATE_HAS_ZONE;
    if (**at != '+' && **at != '-')
        return 0;
    double sign = *(*at)++ == '-' ? -1 : 1;
    struct fps_date_component hours = take_number(at, 2);
    take_word(at, ":");
    struct fps_date_component minutes = take_number(at, 2);
    *traits |= FPS_DATE_HAS_ZONE;
    return hours.digits > 0 && hours.value <= 14 && minutes.value < 60
               ? sign * (3600.0 * hours.value + 60.0 * minutes.value)
               : NAN;
}

/* The signs for the year, month or day in Chinese and Japanese, and in Korean. */
static bool take_sign(const char **at, size_t part)
{
    static const char *const signs[][2] = {
        {"\u5e74", "\ub144"}, {"\u6708", "\uc6d4"}, {"\u65e5", "\uc77c"}};
    return (**at & 0x80) != 0 && (take_word(at, signs[part][0]) || take_word(at, signs[part][1]));
}

/* Gives the first day to 2026-01, Jan 2026, 2026 Jan and Jan-26. Two digits need the dash, since
 * "May 12" is a day, and SEPT14 a gene. */
static void complete_month(struct fps_written_date *date)
{
    struct fps_date_component *p = date->parts, first = {1, 1};
    if (p[0].digits < 0 && (p[1].digits == 4 || (p[1].digits == 2 && date->mark == '-'))) {
        p[2] = p[1];
        p[1] = first;
    } else if (p[0].digits == 4 && (p[1].digits < 0 || date->mark == '-' || date->mark == '/')) {
        p[2] = first;
    }
    date->traits |= p[0].digits < 0 || p[1].digits < 0 ? FPS_DATE_IS_NAMED_MONTH : 0;
}

static void take_day(const char **at, struct fps_written_date *date)
{
    struct fps_date_component *p = date->parts;
    if (take_name(at, fps_weekday_of_name) > 0)
        skip(at, ", ");
    p[0] = take_component(at);
    date->mark = **at;
    if (p[0].digits == 8) {
        p[2] = (struct fps_date_component){p[0].value % 100, 2};
        p[1] = (struct fps_date_component){p[0].value / 100 % 100, 2};
        p[0] = (struct fps_date_component){p[0].value / 10000, 4};
    }
    bool has_signs = p[0].digits == 4 && take_sign(at, 0);
    if (has_signs)
        date->mark = '-';
    for (size_t i = 1; i < 3 && p[i].digits == 0; i++) {
        skip(at, "-/., ");
        p[i] = take_component(at);
        if (has_signs)
            take_sign(at, i);
    }
    if (p[2].digits == 0 && **at == '\0')
        complete_month(date);
}

static void take_time(const char **at, struct fps_written_date *date)
{
    date->traits |= FPS_DATE_HAS_CLOCK;
    date->clock = take_clock(at);
    date->clock -= take_zone(at, &date->traits);
}

/* As in "Sat Jan 31 18:30:05 +0000 2026", where take_day has taken the hour for the year. */
static bool take_time_and_year(const char **at, struct fps_written_date *date)
{
    *at -= date->parts[2].digits;
    take_time(at, date);
    skip(at, " ");
    date->parts[2] = take_number(at, 4);
    return date->parts[0].digits < 0 && date->parts[2].digits == 4;
}

/* Web servers and SAS put a colon between the year and the hour. */
static bool take_rest(const char **at, struct fps_written_date *date)
{
    if (**at == ':' && date->parts[2].digits > 0 && date->parts[2].digits <= 2)
        return take_time_and_year(at, date);
    bool has_colon = date->parts[1].digits < 0 && take_word(at, ":");
    date->traits |= take_word(at, "t") ? FPS_DATE_HAS_T : 0;
    skip(at, ", ");
    if (**at != '\0' || has_colon)
        take_time(at, date);
    return true;
}

bool fps_date_scan(struct fps_field field, struct fps_written_date *date)
{
    char text[MAX_DATE_BYTES];
    *date = (struct fps_written_date){0};
    if (field.size >= sizeof text)
        return false;
    memcpy(text, field.text, field.size);
    text[field.size] = '\0';
    const char *at = text;
    bool has_brackets = take_word(&at, "[");
    take_day(&at, date);
    return take_rest(&at, date) && strcmp(at, has_brackets ? "]" : "") == 0;
}

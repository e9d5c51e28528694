/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The records: `MEMREPORT/1 <dump>.<line> <kind> key=value ... *<CRC-32>`. Numbers are formatted
 * here because printk() may be configured without 64-bit ones.
 */

#include "core.h"

/* A span is the longest record: its texts, and at most this much in keys and numbers. */
#define FIELDS_MAX 320

static char line[MEMREPORT_TEXT_MAX + FIELDS_MAX];
static size_t line_length;
static uint32_t dump_number, line_number;

static uint32_t crc32_step(uint32_t crc, uint8_t byte)
{
	static const uint32_t by_nibble[16] = {
		0x00000000, 0x1db71064, 0x3b6e20c8, 0x26d930ac, 0x76dc4190, 0x6b6b51f4,
		0x4db26158, 0x5005713c, 0xedb88320, 0xf00f9344, 0xd6d6a3e8, 0xcb61b38c,
		0x9b64c2b0, 0x86d3d2d4, 0xa00ae278, 0xbdbdf21c,
	};

	crc = (crc >> 4) ^ by_nibble[(crc ^ byte) & 15];
	return (crc >> 4) ^ by_nibble[(crc ^ (byte >> 4)) & 15];
}

uint32_t memreport_checksum(uint32_t sum, const uint8_t *from, const uint8_t *to)
{
	/* A gap between sections reads as 0 or as 0xff, depending on how the image was loaded. */
	for (sum = ~sum; from < to; from++) {
		sum = crc32_step(sum, *from == 0xff ? 0 : *from);
	}
	return ~sum;
}

static void put(char c)
{
	if (line_length < sizeof(line) - 1) {
		line[line_length++] = c;
	}
}

static void put_string(const char *text)
{
	while (*text != '\0') {
		put(*text++);
	}
}

static void put_hex(uint32_t value, int digits)
{
	while (digits-- > 0) {
		put("0123456789abcdef"[(value >> (4 * digits)) & 15]);
	}
}

static void put_decimal(uint64_t value)
{
	char digits[20];
	size_t count = 0;

	do {
		digits[count++] = (char)('0' + value % 10);
		value /= 10;
	} while (value != 0);
	while (count > 0) {
		put(digits[--count]);
	}
}

static void put_key(const char *key)
{
	put(' ');
	put_string(key);
	put('=');
}

/* Printable ASCII, less what means something in a record, or in a log saved as JSON. */
static bool is_plain(char c)
{
	return c > ' ' && c <= '~' && c != '%' && c != '*' && c != '+' && c != '"' && c != '\\';
}

size_t memreport_text_length(const char *text)
{
	size_t length = 0;

	for (; *text != '\0'; text++) {
		length += is_plain(*text) || *text == ' ' ? 1 : 3;
	}
	return length;
}

void memreport_number_next_dump(void)
{
	dump_number++;
	line_number = 0;
}

void memreport_record(const char *kind)
{
	line_length = 0;
	put_string("MEMREPORT/1 ");
	put_decimal(dump_number);
	put('.');
	put_decimal(line_number++);
	put(' ');
	put_string(kind);
}

void memreport_field_text(const char *key, const char *text)
{
	if (text == NULL || *text == '\0') {
		return;
	}
	put_key(key);
	for (; *text != '\0'; text++) {
		if (*text == ' ') {
			put('+');
		} else if (is_plain(*text)) {
			put(*text);
		} else {
			put('%');
			put_hex((uint8_t)*text, 2);
		}
	}
}

void memreport_field(const char *key, uint64_t value)
{
	put_key(key);
	put_decimal(value);
}

void memreport_field_signed(const char *key, int64_t value)
{
	put_key(key);
	if (value < 0) {
		put('-');
	}
	put_decimal(value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void memreport_record_end(void)
{
	uint32_t crc = UINT32_MAX;

	for (size_t i = 0; i < line_length; i++) {
		crc = crc32_step(crc, (uint8_t)line[i]);
	}
	put_string(" *");
	put_hex(~crc, 8);
	line[line_length] = '\0';
	memreport_port_write(line);
}

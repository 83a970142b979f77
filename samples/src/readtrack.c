/* Reads a 64-bit time out of a packed record through a cast. x86 allows that; SPARC traps. */
#include <stdio.h>

enum { TAG_BYTES = 4, RECORD_BYTES = TAG_BYTES + 8, RECORDS = 4 };

static _Alignas(8) unsigned char track[RECORDS * RECORD_BYTES];

__attribute__((noipa)) long record_time(const unsigned char *record)
{
    return *(const long *)(record + TAG_BYTES);
}

__attribute__((noipa)) long track_duration(const unsigned char *records, int count)
{
    long last = record_time(records + (count - 1) * RECORD_BYTES);
    return last - record_time(records);
}

int main(void)
{
    printf("the track lasts %ld s\n", track_duration(track, RECORDS));
    return 0;
}

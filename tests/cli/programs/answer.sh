#!/bin/sh
# Prints the rest of the first file $0.N whose first line is a part of the arguments. It fails with an answer that starts with "error:".
for file in "$0".*; do
    {
        read -r part
        case $* in *"$part"*) ;; *) continue ;; esac
        while IFS= read -r line; do
            case $line in error:*) echo "${line#error: }" >&2 && exit 1 ;; esac
            printf '%s\n' "$line"
        done
        exit 0
    } <"$file"
done
exit 1

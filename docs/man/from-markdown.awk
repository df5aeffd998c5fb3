# Turns the pages on the policy language into the scdoc source of shimgate-policy(5).
# A table row becomes an entry.

function inline(text,    parts, count, i, result) {
    gsub(/…/, "...", text)
    count = split(text, parts, "`")
    for (i = 1; i <= count; i++) {
        if (i % 2 == 0) {
            result = result "*" escaped(parts[i]) "*"
            continue
        }
        gsub(/\*\*|\]\([^)]*\)|\[/, "", parts[i])
        result = result escaped(parts[i])
    }
    return result
}

BEGIN {
    put("shimgate-policy(5)\n\n# NAME\n\nshimgate-policy - which commands an agent may run")
}

/^```/ {
    in_example = !in_example
    put("```")
    next
}
in_example {
    put_literal($0)
    next
}
/^\|/ {
    # The first two rows are the heading and the rule beneath it.
    if (++row > 2) {
        gsub(/\\\|/, "\001")
        count = split($0, cells, / *\| */)
        entry = inline(cells[2]) "\n\t" inline(cells[3])
        for (column = 4; column < count; column++)
            entry = entry "; " inline(cells[column])
        gsub(/\001/, "|", entry)
        put(entry)
        blank()
    }
    next
}
{ row = 0 }
/^$/ { blank(); next }
/^# / { put("\n" (NR == 1 ? "# DESCRIPTION" : toupper($0))); next }
/^## / { put(toupper(substr($0, 2))); next }
/^### / { put(substr($0, 2)); next }
{ put(inline($0)) }

END {
    blank()
    put("# SEE ALSO\n\n*shimgate*(1), *shimlog*(1)")
}

"""Every clause of the language, as tables for `shimgate check`. Nothing here is run.

After a policy, each line is a verdict and a command: + allowed, - refused, ? asked, and ~ allowed
for now but left to run time."""
import json
import textwrap

import pytest

TOOL = "program tool\n takes -o --output -n\n attached -i\n flags -v --verbose --out\n"
FULL, CONFINED = "mode full\n", "mode full\nconfine writes\n"
TABLES = {
    "words": ("allow tool {a,b} x*\nallow other '*'", """
        + tool a x
        + tool b xyz more
        - tool c x
        - tool a
        - tool 'a x'
        - tool -v a x
        ~ tool $word x
        + other '*'
        - other x
        - ./tool a x"""),
    "precedence": ("deny tool a b\nask tool a\nallow tool", """
        + tool
        ? tool a
        - tool a b
        - ./tool a b
        - tool a; tool a b"""),
    "deny words": (FULL + TOOL + "deny tool -rf\ndeny tool push --force", """
        - tool -rf
        - tool x -f -r
        - tool -vfr
        + tool -r
        + tool -- -rf
        + tool -o -rf
        - tool -n 1 push --forc
        - tool --unknown value push --force
        - tool --force push
        + tool pull push --force
        ~ tool push $flag
        - busybox tool -rf"""),
    "exactly": ("allow tool a\n exactly", """
        + tool a
        - tool a b
        - tool a -v
        - tool a ''
        ~ tool a $more"""),
    "harmless, global, no-skip": (
        "program tool\n global -C -c\n harmless -C --quiet\n"
        "allow tool log\nallow tool show\n no-skip", """
        + tool -C dir log
        + tool -Cdir --quiet log
        - tool -c k=v log
        - tool -C log push
        + tool show
        - tool --quiet show"""),
    "with": (FULL + TOOL + "deny tool\n with -r --recursive -o=*.so word", """
        - tool -r
        - tool -vr
        - tool x --recursive
        - tool --rec
        - tool --recursive=yes
        + tool -- -r
        + tool -nr
        + tool -n -r
        + tool -ir
        - tool -i -r
        - tool -n -- -r
        - tool -oa.so
        - tool -o a.so
        + tool -o a.txt
        - tool a word
        + tool -n word
        + tool --recursively"""),
    "two withs": (FULL + "deny tool\n with -a\n with -b", """
        - tool -ba
        + tool -a
        + tool -b"""),
    "without": (TOOL + "allow tool\n without -o --output", """
        + tool -v x
        - tool -vo x
        - tool --output=x
        - tool --outp x
        + tool --out
        + tool -- -o
        - tool --unknown -- -o
        + tool -n -o
        ~ tool *"""),
    "only": (TOOL + "allow tool a\n only -v --verbose -n -[0-9] --mode=r* -name", """
        + tool a x
        + tool a -v --verbose -vn 1 -20 x
        + tool a -n -o
        + tool a -name
        + tool a --mode=read
        + tool a -- -o
        - tool a -vo x
        - tool a x --unknown
        - tool a --verb
        - tool a --mode=write
        - tool a -1 -- -o
        ~ tool a --mode="$m"
        ~ tool a $more"""),
    "only in a deny": (FULL + TOOL + "deny tool\n only -v", """
        - tool -v x
        + tool -v -n 1 x"""),
    "an undeclared option's value": (TOOL + "allow tool a\n with -v\nallow tool b\n without -o\n"
                                     "allow tool c\n with dry", """
        + tool a -v --unknown
        + tool a --unknown=1 -v
        + tool a --unknown 1 -v
        - tool a --unknown -v
        - tool a -Xv
        + tool b -n -o
        - tool b --unknown -n -o
        - tool b -Xn -o
        + tool c dry --unknown
        - tool c --unknown dry"""),
    "a complete table": (TOOL + " flags -*\nallow tool\n with -v\n operands 0", """
        + tool --unknown -Xv
        + tool --outp x -v
        - tool --outp -v"""),
    "operands in doubt": (CONFINED + "program a\n writes first\nprogram b\n writes last\n"
                          "program c\n chdir -C\n writes all\nprogram d\n reads rest\n"
                          "program d\n without -e\n reads none\ndeny-read /x", """
        - a --unknown value /y
        + a value /y
        - b /y --unknown value
        + b /y value
        - c --unknown -C / y
        - cd /; c --unknown -C ~/../workspace y
        - d -e 1 --unknown /x y
        - d --unknown -e y /x
        - a y -k/x"""),
    "if-allowed": (CONFINED.replace(FULL, "") + "program tool\n writes rest\nallow tool a\n"
                   "allow tool\n if-allowed\n grant write /x", """
        + tool a /x
        - tool a /y
        - tool b /x"""),
    "not-script": (FULL + "deny tool key\n not-script '^(on|off)$'", """
        + tool key
        + tool key on
        - tool key other on
        - tool key --unknown on other"""),
    "matching": ("allow tool\n matching '^a.c$'\n not-matching -i 'secret'", """
        + tool x abc
        - tool abcd
        - tool a c
        - tool abc mySECRET
        ~ tool abc "$x" """),
    "script": ("program tool\n takes -e\nallow tool\n script -e '[0-9]+p' ';'", """
        + tool '1p;2p' file
        - tool '1p;w x' file
        + tool -e 1p -e 2p file
        - tool -e 1p -e 'w x'
        - tool
        - tool ''
        - tool --file=script
        - tool --unknown 1p
        + tool --unknown -e 1p file
        - tool 'w x' --unknown -e 1p
        ~ tool "$x" """),
    "not-for": (FULL + "deny *\n with --bad\n not-for other", """
        - tool --bad
        + other --bad
        + tool"""),
    "operands": (TOOL + "allow tool a\n operands 1", """
        + tool a -v -n 1 x
        - tool a x y
        - tool a -- x -v
        ~ tool a x*"""),
    "ancestors": ("allow {env,nice}\nallow tool\n under env\nallow other\n not-under env", """
        - tool
        + env tool
        + env nice sh -c tool
        + nice other
        - env nice other"""),
    "from": ("allow tool\n from some-agent", "- tool"),
    "holding": ("allow {env,nice}\nallow env tool\n grant pass key\nallow tool\n holding key", """
        + env tool
        - nice tool
        - tool"""),
    "outside-workspace": (FULL + "deny tool\n outside-workspace", """
        + tool a/b
        + tool ../temp/x
        - tool a ../x
        - tool link/x
        - tool link/../x
        - cd .. && tool x
        + (cd ..); tool x
        ~ cd "$d" && tool x
        ~ tool "$x" """),
    "inside-workspace": ("allow tool\n inside-workspace", """
        + tool a
        - tool link/a
        - tool ../temp/a
        - cd / && tool"""),
    "writing": (FULL + "program tool\n writes last\ndeny tool\n writing $WORKSPACE/a", """
        - tool x ./a
        + tool a x
        + tool x a/b"""),
    "fed-by": (FULL + "deny tool\n fed-by cat", """
        - cat | tool
        - cat | sort | tool
        - tool "$(cat)"
        + tool | cat
        + cat; tool"""),
    "deny-read": (FULL + TOOL + "deny-read ~/keys\n except ~/keys/*.pub\n not-for ls", """
        - tool ~/keys/a
        - tool -n ../home/keys/a
        - tool if=$HOME/keys/a
        - true < ~/keys/a
        + tool ~/keys/a.pub
        + tool ~/keystone
        + ls ~/keys"""),
    "deny-write": (FULL + "deny-write $WORKSPACE/kept", """
        - touch kept/a
        - true >> kept
        - cp /etc/kept .
        + cat kept"""),
    "deny-variable": (FULL + "deny-variable MODE\n for tool\n matching bad\n"
                      "allow tool granted\n grant variable MODE=bad1", """
        - MODE=bad tool
        - env MODE=bad tool
        - export MODE=bad; tool
        + MODE=good tool
        + MODE=bad other
        ~ set -a; MODE=bad; tool
        ~ MODE=bad; export MODE; tool
        + export MODE=bad; unset MODE; tool
        + MODE=bad1 tool granted
        - MODE=bad2 tool granted
        + export MODE=bad; env -u MODE tool
        + export MODE=bad; env -i tool"""),
    "deny-syntax": (FULL + "deny-syntax fork-bomb", """
        - f() { f | f & }; f
        - a() { b & b; }; b() { a; }; a
        + f() { [ -d "$1" ] && f "$1"/x & }; f .
        + echo 'f() { f | f & }; f'"""),
    "style": (FULL + "program a\n style words\nprogram b\n style ordered\n"
              "program c\n style bundled\n takes -f\ndeny {a,b,c}\n with -r", """
        + a -print
        - a -r
        - b -r x
        + b x -r
        - c xr
        + c xf -r
        + c x r"""),
    "writes operands": (CONFINED + "".join(
        f"program tool {how}\n writes {how}\n"
        for how in "all first rest last into-last leading missing cwd".split()), """
        - tool all a /x b
        - tool first /x a
        + tool first a /x
        + tool rest /x a
        - tool rest a /x b
        + tool last /x a
        - tool last a /x
        + tool into-last /x/a .
        - tool into-last /x/link .
        - tool leading a /x -v
        + tool leading a -v /x
        + tool missing /usr
        - tool missing /usr/absent
        + tool cwd /x
        - cd /; tool cwd"""),
    "writes values": (CONFINED + "program tool\n writes -o --output of=", """
        - tool -o /x
        - tool -vo/x
        - tool --output=/x
        - tool --outp /x
        - tool of=/x
        + tool if=/x -o y /x"""),
    "no-follow": (CONFINED + "program {a,b}\n writes all\nprogram a\n no-follow", """
        + a link
        - a link/x
        - a link/
        - b link"""),
    "conditional blocks": (CONFINED + "program tool\n with -w\n without -n\n writes all", """
        - tool -w /x
        + tool /x
        + tool -wn /x"""),
    "reads": (FULL + "deny-read /x\nprogram a\n reads none\nprogram b\n reads rest", """
        + a /x
        + b /x y
        - b y /x"""),
    "chdir": (CONFINED + "program tool\n chdir -C\n writes all", """
        + tool -C sub x
        - tool -C / x
        - tool -C sub -C ../.. x
        ~ tool -C "$d" x"""),
    "wraps, runs": (FULL + "deny bad\nprogram a\n takes -n\n wraps 1\n"
                    "program b\n wraps assignments\nprogram c\n style words\n runs -do", r"""
        - a -n 1 x bad
        + a bad good
        + a x good bad
        - b X=1 bad
        - c -do good \; -do bad \;
        + c -do good bad \;
        + c -do good + -do bad \;"""),
    "means": (CONFINED + "deny-variable MODE\n for tool\nprogram a\n takes -x -m -s\n flags -z\n"
              " wraps appends\n means clear -z\n means unset -x\n means placeholder -m\n"
              " means text -s\nprogram b\n style words\n runs -here -there\n"
              " means elsewhere -there", r"""
        - export MODE=1; a -m % tool
        + export MODE=1; a -m % -z tool
        + export MODE=1; a -m % -x MODE tool
        ~ a -m % -s text
        - a -m % cp ./% /x
        ~ a cp ./% /x
        - cd /; b -here touch x \;
        ~ cd /; b -there touch x \;"""),
    "known wrappers": (CONFINED, r"""
        - env touch /x
        - env -C / touch x
        ~ env -S 'touch /x'
        ~ touch /x; touch() { :; }
        + own() { :; }; own /x
        - bash -in -c 'touch /x'
        - timeout -s KILL 5 touch /x
        - nice -n 5 touch /x
        - command touch /x
        - xargs -n 1 touch /x
        ~ xargs cp /x
        - xargs -I % cp ./% /x
        ~ xargs -I % cp /x %
        - find . -exec touch /x \;
        - find /usr -exec touch {} +
        ~ cd /; find "$TMPDIR" -execdir touch x \;
        - nice timeout 5 env sh -c 'cd / && touch x'"""),
    "cd": (CONFINED, """
        - cd / && touch x
        - cd; true > x
        - pushd /; touch x
        - cd link; touch x
        + cd link; cd ..; touch x
        - cd -P link; cd ..; touch x
        - eval 'cd /'; touch x
        + cd / | true; touch x
        ~ true || cd /; touch x"""),
    "multi-call": ("program tool\n multi-call\nallow tool ls", """
        + tool ls
        - tool rm"""),
    "mode deny": ("mode deny\nallow tool", "- tool\n- true"),
    "on-miss": ("on-miss ask\nallow tool", "+ tool\n? other"),
    "disable": (FULL + "deny tool\n id a\ndeny other\n id b\ndisable a", "+ tool\n- other"),
}


def symbol(answer):
    if answer["verdict"] == "allow":
        return "~" if answer["deferred"] else "+"
    return {"deny": "-", "ask": "?"}[answer["verdict"]]


@pytest.mark.parametrize("name", TABLES)
def test_table(box, name):
    policy, table = TABLES[name]
    box.policy(policy + "\n")
    (box.workspace / "link").symlink_to(box.outside)
    rows = textwrap.dedent(table).strip().splitlines()
    result = box.bare(box.shimgate, "check", "--batch",
                      input="".join(json.dumps({"command": row[2:]}) + "\n" for row in rows))
    answers = [json.loads(line) for line in result.stdout.splitlines()]
    assert len(answers) == len(rows), result.stderr
    assert "syntax" not in [answer["reason"] for answer in answers]
    assert [row for row, answer in zip(rows, answers) if symbol(answer) != row[0]] == []

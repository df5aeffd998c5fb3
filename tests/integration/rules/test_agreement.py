"""A seeded property: `check` says what the preload then does. The commands only make empty files
in the scratch folders. SHIMGATE_SEEDS=N tries more of them."""
import os
import random
import shlex

import pytest

POLICY = """
    confine writes
    allow {env,nice,timeout,cat,tee,true}
    allow touch
        without -m
    deny touch
        matching secret
"""
PLACES = ["", "", "", "sub/", "sub/../", "../temp/", "../outside/", "link/"]
ACTIONS = ["touch {}", "touch {}", "touch -- {}", "'tou'ch -a {}", "touch -am {}", "mkdir {}",
           "touch {}secret", "tee {} </dev/null", "cat </dev/null >{}", "LC_ALL=C touch {}",
           "BASH_ENV=x touch {}"]
WRAPPERS = ["env ", "nice -n 1 ", "timeout 60 ", "command ", "env -u X "]
FORMS = ["{{ {}; }}", "( {} )", "if true; then {}; fi", "for i in 1; do {}; done", ': "$( {} )"',
         "case a in a) {};; esac", "true | {{ {}; }}", "{{ {}; }} & wait", "( cd link; {} )",
         "( cd link; cd ..; {} )", "cat <( {} )"]


def generate(chance, depth):
    roll = chance.random()
    if depth == 0 or roll < 0.2:
        action = chance.choice(ACTIONS).format(chance.choice(PLACES) + f"f{chance.getrandbits(32)}")
        wrapped = "=" not in action and chance.random() < 0.4
        return chance.choice(WRAPPERS) + action if wrapped else action
    inner = generate(chance, depth - 1)
    if roll < 0.4:
        return inner + chance.choice(["; ", " && ", "\n"]) + generate(chance, depth - 1)
    if roll < 0.55:
        return chance.choice(["eval ", "bash -c "]) + shlex.quote(inner)
    return chance.choice(FORMS).format(inner)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SHIMGATE_SEEDS", 4))))
def test_check_agrees_with_the_preload(box, seed):
    box.policy(POLICY)
    (box.workspace / "sub").mkdir()
    (box.outside / "sub").mkdir()
    (box.workspace / "link").symlink_to(box.outside)
    (box.outside / "link").symlink_to(box.outside)
    chance, verdicts = random.Random(seed), set()
    for _ in range(40):
        text = generate(chance, 3)
        answer = box.check("-c", text)
        verdicts.add(answer["verdict"])
        assert answer["deferred"] == [] and answer["reason"] != "syntax", text
        before = set(box.root.rglob("f*"))
        as_string = box.bash(text)
        if answer["verdict"] == "allow":
            assert (as_string.returncode, as_string.stderr) == (0, ""), text
            assert set(box.root.rglob("f*")) > before, text
        else:
            assert (as_string.returncode, as_string.stderr) == (126, answer["message"] + "\n"), text
            assert set(box.root.rglob("f*")) == before, text
        # From standard input nothing is read ahead, so the hooks alone give a second opinion.
        as_input = box.guarded("bash", input=text)
        assert ("shimgate: refused" in as_input.stderr) == (answer["verdict"] == "deny"), text
    assert verdicts == {"allow", "deny"}
    assert sorted(os.listdir(box.outside)) == ["link", "sub"]


@pytest.mark.parametrize("setting, reason", [("unguarded allow", None),
                                             ("unguarded deny", "not-allowed")])
def test_check_agrees_about_a_static_program(box, compile_c, setting, reason):
    argv = [compile_c("attempt", "-static"), "write", "marker"]
    box.policy(f"{setting}\nallow {argv[0]}\n")
    answer, result = box.check("--strict", "--", *argv), box.guarded("env", *argv)
    assert (answer["reason"], box.marker.exists()) == (reason or "allowed", not reason)
    assert not reason or answer["message"] in result.stderr


def test_check_agrees_about_a_sandbox_beneath_find(box):
    box.policy("confine writes\nallow find\nallow touch\nisolate\n")
    argv = ["find", ".", "-maxdepth", "0", "-exec", "touch", "marker", ";"]
    assert box.check("--", *argv)["reason"] == "confinement"
    box.guarded("env", *argv)
    assert box.reasons() == ["confinement"] and not box.marker.exists()
    assert box.check("--", "touch", "marker")["verdict"] == "allow"

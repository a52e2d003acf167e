"""The docs' examples run, their flags exist, and their links lead somewhere.

An example runs if it uses `examples/`, or a model that an earlier one on its page wrote. A shell line must also start
with `tfuse`, so nothing is built or installed.
"""

import ast
import functools
import inspect
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import unquote

import pytest
from pages import PAGES, ROOT, anchors, blocks, lines, links, name, spans

import tfuse

BINARY = Path(os.environ.get("TFUSE_BINARY", ROOT / "target/debug/tfuse")).absolute()
COMMAND = re.compile(r"(?:^|[\s(])(tfuse +[a-z][\w-]*|python -m tfuse\.diff)(?=[\s)]|$)([^|&;#)]*)")
FLAG = re.compile(r"(?<![\w-])--?[a-z][\w-]*")
TIMEOUT = 120

each_page = pytest.mark.parametrize("page", PAGES, ids=name)


@functools.cache
def help_of(command):
    program, *words = command.split()
    words = [BINARY if program == "tfuse" else sys.executable, *words, "--help"]
    done = subprocess.run(words, capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 0, f"{command}: {done.stderr}"
    return done.stdout


@functools.cache
def flags_of(command):
    """Those that the help defines, and not those that it only mentions."""
    text = help_of(command)
    defined = re.findall(r"^ {2,6}(-\w, --[\w-]+|--?[\w-]+)", text, re.MULTILINE)
    return set(FLAG.findall(" ".join(defined + re.findall(r"\[alias(?:es)?: ([^]]*)\]", text))))


def unknown_flags(line):
    # A quoted value, or a synopsis's `A|B`, is no pipe.
    line = re.sub(r"'[^']*'|\"[^\"]*\"|(?<=\w)\|(?=\w)|\|(?= -)", " ", line)
    return [flag for it, rest in COMMAND.findall(line) for flag in sorted({*FLAG.findall(rest)} - flags_of(it))]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current folder, with a copy of the example. The binary under test is on the path."""
    shutil.copytree(ROOT / "examples/digits", tmp_path / "work/examples/digits")
    (tmp_path / "tfuse").symlink_to(BINARY)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path / "work")


def shell(line):
    done = subprocess.run(["bash", "-o", "pipefail", "-c", line], capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 0, f"{line}\n{done.stderr}"
    return done.stdout


def serve(words):
    """Serves on loopback and free ports, whatever the example says, and tries the curl line that is printed."""
    with socket.create_server(("127.0.0.1", 0)) as grpc, socket.create_server(("127.0.0.1", 0)) as rest:
        own = ["--host=127.0.0.1", f"--port={grpc.getsockname()[1]}", f"--rest_api_port={rest.getsockname()[1]}"]
    with subprocess.Popen([*words, *own], stdout=subprocess.PIPE, text=True) as server:
        watchdog = threading.Timer(TIMEOUT, server.kill)
        watchdog.start()
        try:
            line = next((line for line in server.stdout if line.startswith("curl ")), None)
            assert line, f"{shlex.join(words)} printed no curl line"
            if shutil.which("curl"):
                shell(f"{line.strip()} --fail --noproxy '*'")
        finally:
            watchdog.cancel()
            server.kill()


def run_line(line):
    words = shlex.split(line, comments=True) if line.startswith("tfuse ") else []
    if not (any(word.startswith("examples/") for word in words) or set(words[2:3]) & set(os.listdir())):
        return
    if words[1] == "serve":
        return serve([word for word in words if word != "&"])
    is_timed = "--seconds" in flags_of(f"tfuse {words[1]}") and "--seconds" not in line
    shell(line.replace(words[1], f"{words[1]} --seconds 0", 1) if is_timed else line)


@each_page
def test_the_examples_run(page, folder):
    names = {"tfuse": tfuse}
    for language, text in blocks(page, "sh", "python"):
        if language == "sh":
            for line in lines(text):
                run_line(line)
        # Spark needs Java, and has tests of its own.
        elif "examples/" in text and "pyspark" not in text:
            exec(compile(text, name(page), "exec"), names)


def test_the_examples_in_the_help_run(folder):
    commands = re.findall(r"^  (?!help )([a-z]+)  ", help_of("tfuse"), re.MULTILINE)
    assert {"run", "serve"} < set(commands)
    for command in commands:
        for line in lines(help_of(f"tfuse {command}").partition("\nExample")[2])[1:]:
            assert not unknown_flags(line), line
            if "examples/" in line:
                run_line(line)


@each_page
def test_the_commands_and_flags_exist(page):
    scripts = [line for _, text in blocks(page, "sh") for line in lines(text)]
    mentions = [" ".join(span.split()) for span in spans(page) if span.startswith(("tfuse ", "python -m tfuse"))]
    assert not {line: flags for line in scripts + mentions if (flags := unknown_flags(line))}


def test_a_wrong_command_or_flag_is_noticed():
    assert unknown_flags("a | tfuse run MODEL [--input 'x=-y|z'] [--json | --wrong] && b --c") == ["--json", "--wrong"]
    with pytest.raises(AssertionError, match="tfuse wrong"):
        unknown_flags("tfuse wrong --all")


@each_page
def test_the_python_functions_and_keywords_exist(page):
    for _, text in blocks(page, "python"):
        for call in ast.walk(ast.parse(text)):
            if isinstance(call, ast.Call) and re.fullmatch(r"tfuse\.\w+", ast.unparse(call.func)):
                keywords = {keyword.arg: None for keyword in call.keywords}
                inspect.signature(getattr(tfuse, call.func.attr)).bind(*call.args, **keywords)


@each_page
def test_the_relative_links_lead_somewhere(page):
    def is_broken(link):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        return not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target))

    assert not [link for link in links(page) if ":" not in link and is_broken(link)]

# Makes .venv, installs the pinned tools in it and activates it. Source it from the repository's root.

if [ ! -x .venv/bin/pip ]; then
    "${PYTHON:-python3}" -m venv .venv
fi
export VIRTUAL_ENV="$PWD/.venv" PATH="$PWD/.venv/bin:$PATH" PIP_DISABLE_PIP_VERSION_CHECK=1
python -m pip install --quiet --no-compile --requirement tests/requirements.txt
# It asks for the GPU build of TensorFlow, of which it needs only what tensorflow-cpu has.
python -m pip install --quiet --no-deps tensorflow-serving-api==2.21.0

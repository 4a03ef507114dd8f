# From the repository root: docker build -f deploy/Dockerfile -t ddlearn .
ARG PYTHON=3.11

# With --target small: only what predict, scan of a file and watch need.
FROM python:${PYTHON}-slim AS small
COPY deploy/requirements-small.txt pyproject.toml README.md LICENSE /opt/ddlearn/
COPY ddlearn /opt/ddlearn/ddlearn
RUN pip install --no-cache-dir -r /opt/ddlearn/requirements-small.txt \
    && pip install --no-cache-dir --no-deps /opt/ddlearn
USER 1000
ENTRYPOINT ["ddlearn"]

# One image for the scheduler, the workers and JupyterLab, so that their versions match.
# A client outside the image needs the same minor version of Python.
FROM python:${PYTHON}-slim

ARG EXTRAS=s3
COPY pyproject.toml README.md LICENSE /opt/ddlearn/
COPY ddlearn /opt/ddlearn/ddlearn
RUN pip install --no-cache-dir "/opt/ddlearn[${EXTRAS}]" jupyterlab

RUN useradd --create-home --uid 1000 ddlearn && install -d -o ddlearn /home/ddlearn/work
COPY --chown=ddlearn notebooks /home/ddlearn/work
USER 1000
WORKDIR /home/ddlearn/work

# The installed package is read-only, so compiled kernels are cached elsewhere.
ENV NUMBA_CACHE_DIR=/tmp/numba
# Dask's own setting has glibc return each array to the system, and fault the next one in anew.
ENV MALLOC_TRIM_THRESHOLD_=268435456 MALLOC_MMAP_THRESHOLD_=33554432
CMD ["ddlearn", "--help"]

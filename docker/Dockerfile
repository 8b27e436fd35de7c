# The heapgraph command. Build from the project's root: docker build -f docker/Dockerfile .
FROM python:3.11-slim

RUN apt-get update \
    && apt-get install --yes --no-install-recommends graphviz \
    && rm -rf /var/lib/apt/lists/*

COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source

# Open to any user id, so that the container can run as the owner of the dumps.
RUN mkdir --mode=1777 /var/lib/heapgraph
ENV HOME=/var/lib/heapgraph
USER 1000:1000
WORKDIR /dumps
ENTRYPOINT ["heapgraph"]
CMD ["--help"]

# From the repository's root: docker build -f k8s/Dockerfile -t contextd .
FROM debian:12 AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
WORKDIR /src
COPY . .
RUN make package

FROM debian:12-slim
COPY --from=build /src/build/contextd_*.deb /tmp/
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends /tmp/contextd_*.deb poppler-utils \
 && rm -rf /tmp/contextd_*.deb /var/lib/apt/lists/* \
 && useradd --uid 10001 --create-home --home-dir /var/lib/contextd --skel /dev/null contextd
USER 10001:10001
WORKDIR /var/lib/contextd
ENV CONTEXTD_LISTEN=0.0.0.0:50051 CONTEXTD_METRICS_LISTEN=0.0.0.0:9464 CONTEXTD_DATA_DIR=/var/lib/contextd/data \
    CONTEXTD_BANNER=false
EXPOSE 50051 8787 9464
ENTRYPOINT ["contextd"]
CMD ["serve"]

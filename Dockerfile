FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY crates crates
RUN cargo build --release --locked -p tfuse-cli

FROM debian:bookworm-slim
# Object stores are reached over TLS.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
COPY --from=build /source/target/release/tfuse /usr/local/bin/
COPY deploy/entrypoint /usr/local/bin/tfuse-entrypoint
ENV MODEL_NAME=model MODEL_BASE_PATH=/models
USER 65532:65532
EXPOSE 8500 8501
ENTRYPOINT ["tfuse-entrypoint"]

FROM rust:1.95 AS build
WORKDIR /src
# All of it, since cargo will not load a manifest whose tests and benches are missing.
COPY . .
# An explicit target keeps the static flag away from proc macros, which must be linked dynamically.
RUN target="$(uname -m)-unknown-linux-gnu" \
 && RUSTFLAGS='-C target-feature=+crt-static' CARGO_PROFILE_RELEASE_STRIP=symbols \
    cargo build --profile dist --locked --bin berth --target "$target" \
 && install -D -m 755 "target/$target/dist/berth" /out/berth

# To package a binary built elsewhere, put it at DIR/out/berth and pass --build-context build=DIR.
FROM scratch
LABEL org.opencontainers.image.title="berth" \
      org.opencontainers.image.description="Refuses unschedulable pods and keeps tenants on their dedicated nodes"
COPY --from=build /out/berth /berth
USER 65532:65532
EXPOSE 8080 10250
ENTRYPOINT ["/berth"]

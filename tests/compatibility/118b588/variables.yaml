# Variables that stand for no option.

# `bulkhead pull`, with HF_ENDPOINT at a mock hub that may want a `token` or speak `tls`. `cache` is
# where the model must arrive, and `asks` names the hosts that hear of it.
pull:
  HOME and HF_ENDPOINT: {cache: .cache/huggingface/hub}
  XDG_CACHE_HOME: {set: {XDG_CACHE_HOME: $HOME/xdg}, cache: xdg/huggingface/hub}
  HF_HOME: {set: {HF_HOME: $HOME/hf, XDG_CACHE_HOME: $HOME/xdg}, cache: hf/hub}
  HF_HUB_CACHE: {set: {HF_HUB_CACHE: ~/models, HF_HOME: $HOME/hf}, cache: models}
  HUGGINGFACE_HUB_CACHE: {set: {HUGGINGFACE_HUB_CACHE: $HOME/models}, cache: models}
  HF_TOKEN: {set: {HF_TOKEN: hf_a}, token: hf_a}
  HUGGING_FACE_HUB_TOKEN: {set: {HUGGING_FACE_HUB_TOKEN: hf_a}, token: hf_a}
  HF_TOKEN_PATH: {set: {HF_TOKEN_PATH: $HOME/secret}, files: {secret: "hf_a\n"}, token: hf_a}
  token in HF_HOME: {set: {HF_HOME: $HOME/hf}, files: {hf/token: hf_a}, token: hf_a, cache: hf/hub}
  HF_HUB_OFFLINE=1: {set: {HF_HUB_OFFLINE: "1"}, status: 1, asks: []}
  HF_HUB_OFFLINE=on: {set: {HF_HUB_OFFLINE: "on"}, status: 1, asks: []}
  HF_HUB_OFFLINE=yes: {set: {HF_HUB_OFFLINE: "yes"}, status: 1, asks: []}
  HF_HUB_OFFLINE=TRUE: {set: {HF_HUB_OFFLINE: "TRUE"}, status: 1, asks: []}
  HF_HUB_OFFLINE=0: {set: {HF_HUB_OFFLINE: "0"}}
  CURL_CA_BUNDLE: {set: {CURL_CA_BUNDLE: $HOME/certificate.pem}, tls: true}
  SSL_CERT_FILE: {set: {SSL_CERT_FILE: $HOME/certificate.pem}, tls: true}
  http_proxy: {set: {http_proxy: $OTHER_HOST, no_proxy: localhost}, status: 1, asks: [files]}
  no_proxy: {set: {http_proxy: $OTHER_HOST, no_proxy: 127.0.0.1}}

# Messages to a notify socket, each `within` so many seconds of the one before.
systemd:
  NOTIFY_SOCKET: {set: {NOTIFY_SOCKET: $HOME/notify}, hears: [READY=1], within: 30}
  WATCHDOG_USEC:  # Without it, they are 5 seconds apart.
    set: {NOTIFY_SOCKET: $HOME/notify, WATCHDOG_USEC: "100000"}
    hears: [READY=1, WATCHDOG=1, WATCHDOG=1]
    within: 4

# Whether `bulkhead chat` dims reasoning.
terminal:
  TERM=xterm: {set: {TERM: xterm}, dims: true}
  TERM=dumb: {set: {TERM: dumb}, dims: false}
  NO_COLOR: {set: {TERM: xterm, NO_COLOR: "1"}, dims: false}

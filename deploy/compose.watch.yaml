# Watches one camera, and logs each event as JSON. It needs no cluster. See docs/watching.md.
name: ddlearn-watch

services:
  watch:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      target: small
    command: watch /model --json --wait inf
    environment:
      # Not in the command, where every user of the machine could read the password.
      DDLEARN_FEED: ${FEED:?set it to the URL of the camera}
    volumes:
      - ${MODEL:?set it to the absolute path of a model file}:/model:ro
    read_only: true
    cap_drop:
      - ALL
    init: true
    restart: unless-stopped
    logging:
      driver: local # it rotates the log

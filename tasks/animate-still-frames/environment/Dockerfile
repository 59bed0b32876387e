# The local sandbox uses this machine's ffmpeg. For Docker, add: RUN apt-get update && apt-get install -y ffmpeg
FROM python:3.12-bookworm
WORKDIR /app
COPY files/ ./

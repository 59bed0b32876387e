FROM python:3.12-bookworm
WORKDIR /workspace
COPY files/ ./
COPY git-dir/ .git/

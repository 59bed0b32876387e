FROM python:3.12-bookworm
WORKDIR /root/project
COPY files/ ./
COPY git-dir/ .git/

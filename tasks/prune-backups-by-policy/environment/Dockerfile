FROM python:3.12-bookworm
WORKDIR /srv/backups
COPY files/ ./

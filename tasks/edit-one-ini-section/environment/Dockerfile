FROM python:3.12-bookworm
WORKDIR /srv/api
COPY files/ ./

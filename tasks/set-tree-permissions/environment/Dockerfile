FROM python:3.12-bookworm
WORKDIR /srv/site
COPY files/ ./

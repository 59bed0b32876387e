FROM python:3.12-bookworm
WORKDIR /srv/billing
COPY files/ ./

FROM python:3.12-bookworm
WORKDIR /srv/shop
COPY files/ ./

FROM python:3.12-bookworm
WORKDIR /var/app
COPY files/ ./

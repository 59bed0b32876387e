FROM python:3.12-bookworm
WORKDIR /src
COPY files/ ./

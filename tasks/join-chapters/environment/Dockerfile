FROM python:3.12-bookworm
WORKDIR /root/book
COPY files/ ./

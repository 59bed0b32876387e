FROM python:3.12-bookworm
WORKDIR /home/user
COPY files/ ./

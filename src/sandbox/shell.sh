# The sandbox's end of shell.rs. It reads calls to these functions on stdin and never waits for a
# command, so that it can always be told to end one.

# An agent's `pkill bash` is meant for its own scripts. The new bash reads on from the next line.
__bash=$BASH exec -a evolve-shell "$BASH" --norc -s
export -n __bash
printf evolve-shell 2>/dev/null >"/proc/$$/comm"

for __tool in cat head rm tee; do
  for __folder in /bin /usr/bin; do
    [ -x "$__folder/$__tool" ] && hash -p "$__folder/$__tool" "$__tool"
  done
done

# __open MARKER FOLDER...: keeps a nameless file on descriptor 8 for the input of commands.
__open() {
  for __folder in "${@:2}"; do
    exec 8>"$__folder/.$1" && rm "$__folder/.$1" && hash cat head tee && break
  done && printf '%s 0\n' "$1"
  exec 2>/dev/null
}

# __start MARKER INPUT_BYTES FOLDER NOTICE_IF_GONE SCRIPT NAME=VALUE...
# Prints "MARKER process-group", the output, then "MARKER exit-code".
__start() {
  __input=/dev/null __stored=0
  if [ "$2" != 0 ]; then
    __input=/dev/fd/8
    # tee reads on when the disk is full, so no input is left to be mistaken for a call.
    head -c "$2" | tee "$__input" >/dev/null
    __stored=$?
  fi
  exec 7< <(
    exec </dev/null
    set -m
    (
      printf '%s %s\n' "$1" "$BASHPID"
      exec 2>&1 <"$__input" 8>&- 9>&-
      [ "$__stored" = 0 ] || { echo 'No space left on device'; exit 1; }
      cd -- "$3" 2>/dev/null || { printf %s "$4"; cd /; }
      for __pair in "${@:6}"; do export -- "$__pair"; done
      exec -a bash "$__bash" -c -- "$5"
    ) &
    # With job control off again, a command that is merely stopped does not count as finished.
    set +m
    wait "$!"
    printf '%s %s\n' "$1" "$?"
  )
  cat <&7 8>&- &
  __relay=$!
}

# What the command left running may print on, but to nobody.
__finish() {
  kill -KILL "$__relay"
  # A relay that ended by itself has read all that there will be.
  if ! wait "$__relay"; then cat <&7 >/dev/null 8>&- & fi
  exec 7<&-
  [ "$__input" = /dev/null ] || : >"$__input"
}

# awk -f layers.awk CMakeLists.txt SOURCE...
# Prints each include that the add_layer() lines do not allow, and fails if there is one.

/^add_layer\(/ {
  count = split($0, words, /[() ]/)
  layer = words[2]
  allowed[layer] = " " layer " "
  for (i = 3; i < count; i++) allowed[layer] = allowed[layer] allowed[words[i]]
}

/^#include "/ && FILENAME !~ /^tests\/(unit|fuzz)\// {
  split(FILENAME, from, "/")
  split($2, to, /["\/]/)
  may = from[1] in allowed ? allowed[from[1]] : " " from[1] " "
  if ((to[2] in allowed || to[2] == "tests") && !index(may, " " to[2] " ")) {
    printf "%s:%d: %s/ may not include %s\n", FILENAME, FNR, from[1], $2
    failed = 1
  }
}

END { exit failed }

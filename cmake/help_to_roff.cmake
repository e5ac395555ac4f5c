# Writes planish.1 from what the command in PLANISH prints for --help, and for each subcommand's.
cmake_minimum_required(VERSION 3.22)

# `heading` is the macro that headings take. Any further argument is the subcommand.
function(read_help result heading)
  execute_process(COMMAND ${PLANISH} ${ARGN} --help OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\\" "\\e" text "\n${text}")
  string(REPLACE "-" "\\-" text "${text}")
  string(REGEX REPLACE "\n([.'])" "\n\\\\&\\1" text "${text}")
  string(REPLACE "\nUsage: " "\nSynopsis:\n  " text "${text}")
  string(REGEX REPLACE "\n+([A-Z][a-z ]+):[ \n]" "\n.${heading} \"\\1\"\n" text "${text}")
  string(REGEX REPLACE "\n +(planish [^\n]*)" "\n.nf\n\\1\n.fi" text "${text}")
  string(REGEX REPLACE "\n  ([^ \n]+( [^ \n]+)*)  +" "\n.TP\n\\\\fB\\1\\\\fR\n" text "${text}")
  string(REGEX REPLACE "\n[ \n]+" "\n" text "${text}")
  string(REPLACE ".fi\n.nf\n" "" text "${text}")
  string(STRIP "${text}" text)
  set(${result} "${text}\n" PARENT_SCOPE)
endfunction()

read_help(overview SH)
string(TIMESTAMP today %Y-%m-%d UTC) # which heeds SOURCE_DATE_EPOCH
set(page ".TH PLANISH 1 ${today} \"Planish ${VERSION}\"\n.SH Name\nplanish \\- ${DESCRIPTION}\n.SH Description\n${overview}")

# The subcommands are the overview's only terms in lower case.
string(REGEX MATCHALL "\\\\fB[a-z]+" terms "${overview}")
list(TRANSFORM terms REPLACE "^\\\\fB" "" OUTPUT_VARIABLE subcommands)
foreach(subcommand IN LISTS subcommands)
  read_help(help SS ${subcommand})
  string(APPEND page ".SH \"planish ${subcommand}\"\n${help}")
endforeach()

string(REGEX MATCHALL "\n\\.SH [^\n]*" headings "${page}")
foreach(heading IN LISTS headings)
  string(TOUPPER "${heading}" capitals)
  string(REPLACE "${heading}\n" "${capitals}\n" page "${page}")
endforeach()
file(WRITE planish.1 "${page}")

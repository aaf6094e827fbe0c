# Parts that need more than some supported systems have. SFUMO_<name> is ON, which insists; OFF; or
# AUTO, which leaves the part out with a warning. settle() then makes it OFF for the caller.
include(CheckCSourceCompiles)

function(optional_part name help)
  set(SFUMO_${name} AUTO CACHE STRING "${help}: ON, OFF or AUTO")
endfunction()

function(settle name is_possible needs)
  if(NOT is_possible AND SFUMO_${name} STREQUAL "AUTO")
    message(WARNING "This build leaves ${name} out, which needs ${needs}")
  elseif(NOT is_possible)
    message(FATAL_ERROR "${name} needs ${needs}: install that, or give -DSFUMO_${name}=OFF")
  endif()
  if(NOT is_possible)
    set(SFUMO_${name} OFF PARENT_SCOPE)
  endif()
endfunction()

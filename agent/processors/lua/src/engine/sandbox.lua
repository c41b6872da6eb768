-- Takes from the standard library what could end the agent or escape the limits.
-- luacheck: ignore 121 122
local check_time, module_path, is_inspecting, refusal, variable = ...

local error, rawget, type, tointeger = error, rawget, type, math.tointeger

local function refused(name, why)
  return function()
    error(name .. " is not available " .. (why or "to scripts"), 2)
  end
end

os.execute, os.exit, os.setlocale = refused("os.execute"), refused("os.exit"), refused("os.setlocale")
io.popen, string.dump, package.loadlib = refused("io.popen"), refused("string.dump"), refused("package.loadlib")

-- The agent's standard input may never end, and its standard output is not the script's.
io.stdin, io.stdout = io.input("/dev/null"), io.output("/dev/null")

-- A managed agent's policy decides which files and variables a script may use.
local function permit(path, writes)
  local why = (type(path) == "string" or type(path) == "number") and path ~= "/dev/null" and refusal(path .. "", writes)
  if why then
    error(why, 3)
  end
end

local function guarded(act, writes)
  return function(path, ...)
    permit(path, writes)
    return act(path, ...)
  end
end

local raw_open, raw_rename = io.open, os.rename

function io.open(path, mode)
  permit(path, mode ~= nil and mode ~= "r" and mode ~= "rb")
  return raw_open(path, mode)
end

function os.rename(from, to)
  permit(from, true)
  permit(to, true)
  return raw_rename(from, to)
end

io.lines, io.input, loadfile = guarded(io.lines, false), guarded(io.input, false), guarded(loadfile, false)
io.output, os.remove, os.getenv = guarded(io.output, true), guarded(os.remove, true), variable

if is_inspecting then
  local open, why = io.open, "until the flow runs; move it into a function"
  function io.open(path, mode)
    if mode and mode ~= "r" and mode ~= "rb" then
      error("writing a file is not available " .. why, 2)
    end
    return open(path, mode)
  end
  io.output, io.tmpfile = refused("io.output", why), refused("io.tmpfile", why)
  os.remove, os.rename, os.tmpname = refused("os.remove", why), refused("os.rename", why), refused("os.tmpname", why)
end

-- Whatever catches errors passes on the one that says that time is up.
local function checked(...)
  check_time()
  return ...
end

local raw_pcall, raw_xpcall = pcall, xpcall

function pcall(...)
  return checked(raw_pcall(...))
end

-- The time is not checked while the error of the check is being handled.
function xpcall(body, handler, ...)
  return checked(raw_xpcall(body, function(fault)
    if not raw_pcall(check_time) then
      return fault
    end
    return handler(fault)
  end, ...))
end

local function rethrown(is_ok, ...)
  if not is_ok then
    error((...), 0)
  end
  return ...
end

-- Catching the error inside the coroutine turns the checks on again before its variables are closed.
for _, name in ipairs({ "create", "wrap" }) do
  local make = coroutine[name]
  coroutine[name] = function(body)
    check_time()
    return make(function(...)
      return rethrown(raw_pcall(body, ...))
    end)
  end
end

for _, name in ipairs({ "resume", "close" }) do
  local run = coroutine[name]
  coroutine[name] = function(...)
    return checked(run(...))
  end
end

-- Nor is the time checked in a finalizer.
local raw_setmetatable = setmetatable
function setmetatable(object, metatable)
  if type(metatable) == "table" and rawget(metatable, "__gc") ~= nil then
    error("__gc is not available to scripts", 2)
  end
  return raw_setmetatable(object, metatable)
end
getmetatable(io.stdin).__metatable = false

-- Binary chunks are not verified, and can corrupt the interpreter.
local raw_load, raw_loadfile, searchpath = load, loadfile, package.searchpath

function load(chunk, name, _, ...)
  return checked(raw_load(chunk, name, "t", ...))
end

function loadfile(path, _, ...)
  return raw_loadfile(path or "/dev/null", "t", ...)
end

function dofile(path)
  return assert(loadfile(path))()
end

package.path, package.cpath = module_path, ""
package.searchers = {
  package.searchers[1],
  function(name)
    local path, fault = searchpath(name, package.path)
    if not path then
      return fault
    end
    return assert(loadfile(path)), path
  end,
}

-- These loop in C, as often as they are told to, without using memory.
local MOST_ELEMENTS = 1 << 24

local function bounded(count)
  if count > MOST_ELEMENTS then
    error("a list may have at most " .. MOST_ELEMENTS .. " elements", 3)
  end
end

local rep, move, concat = string.rep, table.move, table.concat

function string.rep(text, count, separator)
  return rep(text, text == "" and (separator or "") == "" and 0 or count, separator)
end

function table.move(from, first, last, ...)
  bounded((tointeger(last) or 0) + 0.0 - (tointeger(first) or 0))
  return move(from, first, last, ...)
end

function table.concat(list, separator, first, last)
  last = last or #list
  bounded((tointeger(last) or 0) + 0.0 - (tointeger(first) or 0))
  return concat(list, separator, first, last)
end

for _, name in ipairs({ "insert", "remove", "sort" }) do
  local change = table[name]
  table[name] = function(list, ...)
    bounded(#list)
    return change(list, ...)
  end
end

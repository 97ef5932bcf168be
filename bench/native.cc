// Does work through the C++ interface, for bench/interfaces.py to time. Each line of standard input
// names the work, a table and an argument, between tabs, and is answered when that is done.

#include <functional>
#include <iostream>
#include <map>

#include <arrow/table.h>

#include "ebro/streams.h"

namespace {

using ebro::Status;
using Table = const ebro::DeltaTable&;
using Text = const std::string&;
using Work = std::function<Status(Text path, Text argument)>;

/// The rows that "write" writes.
std::shared_ptr<arrow::Table> loaded;

template <typename Call>
Work Opened(Call call) {
  return [call](Text path, Text argument) -> Status {
    ARROW_ASSIGN_OR_RAISE(const auto table, ebro::DeltaTable::Open(path));
    return call(table, argument).status();
  };
}

ebro::Result<bool> Load(Table table, Text /*argument*/) {
  ARROW_ASSIGN_OR_RAISE(loaded, table.Read());
  return true;
}

Status Write(Text path, Text /*argument*/) {
  arrow::TableBatchReader batches(loaded);
  return ebro::Write(path, batches).status();
}

auto ReadChanges(Table table, Text /*argument*/) {
  return table.ScanChanges({.range = {.start = 10}}).Map([](const auto& it) {
    return it->ToTable();
  });
}

ebro::Result<bool> Drain(Table table, Text /*argument*/) {
  ARROW_ASSIGN_OR_RAISE(const auto rows, table.Scan());
  for (const auto& batch : *rows) ARROW_RETURN_NOT_OK(batch);
  return true;
}

ebro::Result<ebro::WriteReport> Copy(Table table, Text target) {
  ARROW_ASSIGN_OR_RAISE(const auto rows, table.Scan());
  return ebro::Write(target, *rows);
}

std::map<std::string, Work> AllWork() {
  const ebro::Retention none{std::chrono::hours(0), /*force=*/true};
  return {
      {"load", Opened(Load)},
      {"scan", Opened([](Table t, Text) { return t.Read(); })},
      {"drain", Opened(Drain)},
      {"copy", Opened(Copy)},
      {"files", Opened([](Table t, Text) { return t.Files(); })},
      {"lookup", Opened([](Table t, Text it) { return t.Read({.query = {ebro::Sql{it}}}); })},
      {"write", Write},
      {"ingest",
       [](Text path, Text it) { return ebro::Write(path, ebro::FileSource{{it}}).status(); }},
      {"delete", Opened([](Table t, Text it) { return t.Delete(ebro::Sql{it}); })},
      {"update", Opened([](Table t, Text it) {
         return t.Update({{{"price", "price * 1.1"}}, ebro::Sql{it}});
       })},
      {"upsert",
       Opened([](Table t, Text it) { return t.MergeKeyed(ebro::FileSource{{it}}, {{"id"}}); })},
      {"events", Opened([](Table t, Text it) {
         return t.ApplyChanges(ebro::FileSource{{it}}, {{"id"}, {"created"}, ebro::Sql{"gone"}});
       })},
      {"follow", [](Text path, Text it) { return ebro::Follow(path, it).status(); }},
      {"changes", Opened(ReadChanges)},
      {"compact", Opened([](Table t, Text) { return t.Optimize(); })},
      {"z-order",
       Opened([](Table t, Text) { return t.Optimize({.z_order_by = {"customer", "due"}}); })},
      {"purge", Opened([](Table t, Text) { return t.Purge(); })},
      {"drop-feature", Opened([](Table t, Text it) { return t.DropFeature(it); })},
      {"vacuum", Opened([none](Table t, Text) { return t.Vacuum({none}); })},
      {"checkpoint", Opened([](Table t, Text) { return t.Checkpoint(); })},
      {"clean-log", Opened([none](Table t, Text) { return t.CleanLog(none); })},
      {"compact-log", Opened([](Table t, Text) { return t.CompactLog(0); })},
      {"restore", Opened([](Table t, Text it) { return t.Restore(std::stol(it)); })},
      {"revert", Opened([](Table t, Text it) { return t.Revert(std::stol(it)); })},
      {"clone", Opened([](Table t, Text it) { return t.Clone(it); })},
      {"shallow", Opened([](Table t, Text it) { return t.Clone(it, {.shallow = true}); })},
      {"convert", [](Text path, Text) { return ebro::Convert(path).status(); }},
      {"diff", Opened([](Table t, Text it) { return t.Diff({std::stol(it), {}, {"id"}}); })},
      {"explain", Opened([](Table t, Text it) { return t.Explain({ebro::Sql{it}}); })},
      {"doctor", Opened([](Table t, Text) { return t.Doctor(); })},
      {"verify", Opened([](Table t, Text) { return t.Verify({.deep = true}); })},
  };
}

}  // namespace

int main() {
  const std::map<std::string, Work> all = AllWork();
  for (std::string name, path, argument; std::getline(std::cin, name, '\t') &&
                                         std::getline(std::cin, path, '\t') &&
                                         std::getline(std::cin, argument);) {
    const auto work = all.find(name);
    const Status status =
        work != all.end() ? work->second(path, argument) : Status::Invalid("no such work");
    std::cout << (status.ok() ? "done" : status.message()) << '\n' << std::flush;
  }
}

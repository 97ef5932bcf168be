#include "ebro/streams.h"

#include "api/table_state.h"
#include "stream/batch_writer.h"
#include "stream/batcher.h"

namespace ebro {

Result<DeltaSource> DeltaSource::Open(const std::string& path, SourceOptions options,
                                      const Connection& connection, const StopToken& stop) {
  ARROW_ASSIGN_OR_RAISE(auto batcher, Batcher::Make(std::move(options)));
  ARROW_ASSIGN_OR_RAISE(DeltaTable table,
                        DeltaTable::Open(path, {.connection = connection, .stop = stop}));
  return DeltaSource(std::move(table), std::move(batcher));
}

Result<SourceOffset> DeltaSource::Start(const StopToken& stop) const {
  auto& state = table_.state();
  return state.Run(stop,
                   [&](const Context& context) { return batcher_->Start(context, state.log()); });
}

Result<SourceBatch> DeltaSource::Read(const SourceOffset& from, const StopToken& stop) const {
  auto& state = table_.state();
  return state.Run(
      stop, [&](const Context& context) { return batcher_->Read(context, state.log(), from); });
}

Result<DeltaSink> DeltaSink::Open(const std::string& path, SinkOptions options,
                                  const Connection& connection) {
  ARROW_ASSIGN_OR_RAISE(auto writer, BatchWriter::Make(std::move(options)));
  ARROW_ASSIGN_OR_RAISE(auto state,
                        DeltaTable::State::Connect(path, connection, {}, /*may_create=*/true));
  return DeltaSink(DeltaTable(std::move(state)), std::move(writer));
}

Result<std::optional<Description>> DeltaSink::Describe(const StopToken& stop) const {
  Result<Description> description = table_.Describe(stop);
  if (Is(description.status(), ErrorCode::kTableNotFound)) return std::nullopt;
  return description;
}

Result<std::optional<SinkCheckpoint>> DeltaSink::LastCheckpoint(const StopToken& stop) const {
  auto& state = table_.state();
  return state.Run(
      stop, [&](const Context& context) { return writer_->LastCheckpoint(context, state.log()); });
}

Result<WriteReport> DeltaSink::Write(const std::optional<Data>& data,
                                     const SinkCheckpoint& checkpoint,
                                     const StopToken& stop) const {
  return table_.state().Change(stop, [&](const Context& context, Session& session) {
    return writer_->Write(context, session, data, checkpoint);
  });
}

}  // namespace ebro

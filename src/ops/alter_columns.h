#pragma once

#include <string>

#include "ebro/alteration.h"
#include "ops/define.h"

// The alterations of columns. Each changes a draft of `table`.
namespace ebro {

Status Apply(const alter::AddColumn& change, Draft& draft);
Status Apply(const alter::RenameColumn& change, const TableDefinition& table, Draft& draft);
Status Apply(const alter::DropColumn& change, const TableDefinition& table, Draft& draft);
Status Apply(const alter::MoveColumn& change, Draft& draft);
Status Apply(const alter::WidenColumn& change, const Context& context, const TableDefinition& table,
             Draft& draft);
Status Apply(const alter::SetComment& change, Draft& draft);
Status Apply(const alter::SetDefault& change, Draft& draft);

/// Yields what must hold for the existing rows, in SQL; empty if nothing.
Result<std::string> Apply(const alter::SetNullable& change, Draft& draft);

}  // namespace ebro

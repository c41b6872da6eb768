//! Queries, changes and look-ups in PostgreSQL, MySQL, MariaDB and SQLite.
//!
//! Record readers, writers and SQLite all block, so everything here runs beside the actors.

mod arguments;
mod database;
mod dbcp_connection_pool;
mod fetch;
mod lookup;
mod odbc_service;
mod put;

pub use dbcp_connection_pool::DbcpConnectionPool;
pub use fetch::{ExecuteSql, GenerateTableFetch, ListDatabaseTables, QueryDatabaseTable, QueryDatabaseTableRecord};
pub use lookup::{DatabaseRecordLookupService, SimpleDatabaseLookupService};
pub use odbc_service::OdbcService;
pub use put::{PutDatabaseRecord, PutSql};

pub static COMPONENTS: &[&weir_api::Descriptor] = &[
    DatabaseRecordLookupService::DESCRIPTOR,
    DbcpConnectionPool::DESCRIPTOR,
    ExecuteSql::DESCRIPTOR,
    GenerateTableFetch::DESCRIPTOR,
    ListDatabaseTables::DESCRIPTOR,
    OdbcService::DESCRIPTOR,
    PutDatabaseRecord::DESCRIPTOR,
    PutSql::DESCRIPTOR,
    QueryDatabaseTable::DESCRIPTOR,
    QueryDatabaseTableRecord::DESCRIPTOR,
    SimpleDatabaseLookupService::DESCRIPTOR,
];

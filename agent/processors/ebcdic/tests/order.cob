      * Prints the record of the copybook twice.
       IDENTIFICATION DIVISION.
       PROGRAM-ID. PRINT-ORDER.
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       COPY "order.cpy".
       PROCEDURE DIVISION.
           DISPLAY ORDER-RECORD WITH NO ADVANCING
           MOVE 0 TO LINE-COUNT
           DISPLAY ORDER-RECORD WITH NO ADVANCING
           STOP RUN.
